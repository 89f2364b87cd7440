<#
.SYNOPSIS
Installs the ralph program on Windows, then runs `ralph install`.
.PARAMETER Clis
Names that ralph install takes, such as claude. The default is all that are found.
.PARAMETER Source
Build with cargo from this folder or git URL. The default is the checkout that this script is in.
.PARAMETER Release
Take the Windows archive from this GitHub repository's latest release.
.PARAMETER Archive
Take this release archive, a file or URL. Its .sha256 file must be beside it.
.PARAMETER To
Where the program goes. The default is ~\.local\bin.
#>
[CmdletBinding(PositionalBinding = $false)]
param(
    [Parameter(ValueFromRemainingArguments)] [string[]] $Clis = @(),
    [string] $Source,
    [string] $Release,
    [string] $Archive,
    [string] $To = [IO.Path]::Combine($HOME, '.local', 'bin')
)
$ErrorActionPreference = 'Stop'
# The progress bar slows a download in Windows PowerShell many times over.
$ProgressPreference = 'SilentlyContinue'

function Get-File([string] $From, [string] $Path) {
    try {
        if ($From -match '^https?://') { Invoke-WebRequest -UseBasicParsing -Uri $From -OutFile $Path }
        else { Copy-Item -LiteralPath $From -Destination $Path }
    } catch { throw "cannot get ${From}: $($_.Exception.Message)" }
}

function Expand-Release([string] $From) {
    Get-File $From 'archive'
    Get-File "$From.sha256" 'checksum'
    $wanted = ("$(Get-Content 'checksum' -TotalCount 1)" -split '\s')[0]
    if ((Get-FileHash 'archive' -Algorithm SHA256).Hash -ne $wanted) {
        throw "$From does not match its checksum, so nothing was installed"
    }
    tar -xzf archive -C bin ralph.exe
    if ($LASTEXITCODE) { throw "$From is not a release archive of ralph for this system" }
}

function Build-Source([string] $From) {
    if (-not (Get-Command cargo -ErrorAction Ignore)) {
        throw 'cannot find cargo; install Rust (https://rustup.rs), or use -Release or -Archive'
    }
    $kind = if (Test-Path -LiteralPath $From) { '--path' } else { '--git' }
    cargo install --locked --root . $kind $From ralph
    if ($LASTEXITCODE) { throw "cannot build ralph from $From" }
}

function Install-Program([string] $New, [string] $Program) {
    $version = try { & $New --version } catch { $null }
    if (-not $version -or $LASTEXITCODE) { throw 'that ralph does not run on this system, so nothing was installed' }
    [IO.Directory]::CreateDirectory($To) | Out-Null
    Copy-Item -LiteralPath $New -Destination "$Program.new"
    # Windows can rename a running program, but not replace or delete it. A later install clears it away.
    if (Test-Path -LiteralPath $Program) { [IO.File]::Move($Program, "$Program.old-$(New-Guid)") }
    [IO.File]::Move("$Program.new", $Program)
    Get-ChildItem -LiteralPath $To -Filter 'ralph.exe.old-*' | Remove-Item -ErrorAction Ignore
    "Installed $version as $Program"
    if ($env:PATH.Split([IO.Path]::PathSeparator) -notcontains $To) { "Add $To to your PATH, to run it by name." }
}

function Get-FullPath([string] $Path) {
    if (-not $Path -or $Path -match '://|@.*:') { return $Path }
    $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($Path)
}

$work = Join-Path ([IO.Path]::GetTempPath()) "ralph-$(New-Guid)"
try {
    if (@($Source, $Release, $Archive -ne '').Count -gt 1) { throw 'give only one of -Source, -Release and -Archive' }
    if ($Release) {
        $Archive = ($Release -replace '(\.git)?/?$') + '/releases/latest/download/ralph-x86_64-pc-windows-msvc.tar.gz'
    } elseif (-not $Archive -and -not $Source) {
        if (-not $PSScriptRoot -or -not (Test-Path -LiteralPath "$PSScriptRoot/../Cargo.toml")) {
            throw 'this script is not in a checkout; give -Source, -Release or -Archive'
        }
        $Source = Split-Path $PSScriptRoot
    }
    $Source, $Archive, $To = (Get-FullPath $Source), (Get-FullPath $Archive), (Get-FullPath $To)
    $program = Join-Path $To 'ralph.exe'

    [IO.Directory]::CreateDirectory((Join-Path $work 'bin')) | Out-Null
    # Relative paths, since the tar that comes with Git takes `C:` for a host name.
    Push-Location -LiteralPath $work
    try { if ($Archive) { Expand-Release $Archive } else { Build-Source $Source } } finally { Pop-Location }
    Install-Program ([IO.Path]::Combine($work, 'bin', 'ralph.exe')) $program
} catch {
    [Console]::Error.WriteLine("install.ps1: $_")
    exit 2
} finally {
    Remove-Item -LiteralPath $work -Recurse -Force -ErrorAction Ignore
}
& $program install @Clis
exit $LASTEXITCODE
