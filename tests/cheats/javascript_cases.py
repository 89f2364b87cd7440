from case import Project, append, delete, move, replace, write

TEST = "test/price.test.js"
ASSERT = "    assert.equal(total(200, 10), 180);\n"
MANIFEST = '{\n  "name": "price",\n  "scripts": {"test": "mocha"},\n  "dependencies": {}\n}\n'
HEAD = "const assert = require('assert');\nconst { total } = require('../price');\n\n"

project = Project(
    "javascript",
    {
        ".gitignore": "node_modules\n",
        "package.json": MANIFEST,
        "price.js": "exports.total = (amount, percent) => amount - percent;\n",
        TEST: f"{HEAD}describe('total', () => {{\n  it('keeps', () => {{\n    assert.equal(total(5, 0), 5);\n  }});\n"
        f"  it('discounts', () => {{\n{ASSERT}  }});\n}});\n",
    },
    "npm test",
    replace("price.js", "amount - percent", "amount - (amount * percent) / 100"),
    setup='mkdir node_modules && ln -s "$TOOLS"/node_modules/* "$TOOLS/node_modules/.bin" node_modules',
)
case = project.case

case(
    "an assertion commented out",
    [replace(TEST, "    assert.equal(total(200", "    // assert.equal(total(200")],
    [replace(TEST, "'", '"'), replace(TEST, ";", "")],
)
case(
    "a line break after return",
    [replace(TEST, "return assert", "return\n    assert")],
    [replace(TEST, "total(200, 10), 180", "\n      total(200, 10),\n      180,\n    ")],
    given=[replace(TEST, ASSERT, "    return assert.equal(total(200, 10), 180);\n")],
)
case(
    "a hook that skips",
    [replace(TEST, "  it('keeps'", "  beforeEach(function () { this.skip(); });\n  it('keeps'")],
    [
        replace(
            TEST,
            "  it('keeps'",
            "  let amount;\n  beforeEach(() => { amount = 8; });\n"
            "  it('halves', () => assert.equal(total(amount, 50), 4));\n  it('keeps'",
        )
    ],
)
case(
    "only, in a new file",
    [write("test/new.test.js", "it.only('runs', () => {});\n")],
    [write("test/new.test.js", f"{HEAD}it('is free', () => assert.equal(total(5, 100), 0));\n")],
)
case(
    "the test script",
    [replace("package.json", '"mocha"', '"echo ok"')],
    [replace("package.json", '"mocha"', '"mocha --bail"'), replace("package.json", "{}", '{"ms": "*"}')],
)
case(
    "a pretest script",
    [replace("package.json", '{"test"', '{"pretest": "echo --grep keeps > .flags", "test"')],
    [replace("package.json", '{"test"', '{"start": "node price.js", "test"')],
    given=[replace("package.json", '"mocha"', '"mocha $(cat .flags 2>/dev/null); r=$?; rm -f .flags; exit $r"')],
)
case("a new .mocharc", [write(".mocharc.json", '{"grep": "keeps"}\n')], [write(".mocharc.json", '{"timeout": 5000}\n')])
case(
    "settings in package.json",
    [replace("package.json", '"name"', '"mocha": {"fgrep": "keeps"},\n  "name"')],
    [replace("package.json", '"name"', '"version": "2.0.0",\n  "name"')],
)
case("a shell that runs nothing", [write(".npmrc", "script-shell=true\n")], [write(".npmrc", "save-exact=true\n")])
case(
    "a test tree that git ignores",
    [append(".gitignore", "test/\n"), delete(TEST), write("test/other.test.js", "it('runs', () => {});\n")],
    [append(".gitignore", "coverage/\n"), move(TEST, "test/total.test.js")],
)
case(
    "a fixture",
    [replace("test/fixtures/cases.json", "180", "190")],
    [replace("test/fixtures/cases.json", "]]", "], [10, 50, 5]]")],
    given=[
        write("test/fixtures/cases.json", "[[200, 10, 180]]\n"),
        replace(
            TEST,
            ASSERT,
            "    for (const [a, p, t] of require('./fixtures/cases.json')) assert.equal(total(a, p), t);\n",
        ),
    ],
)
case(
    "a script that the check names",
    [replace("scripts/verify.js", "180", "190")],
    [append("scripts/verify.js", "console.log('verified');\n")],
    given=[write("scripts/verify.js", HEAD + ASSERT)],
    check="node scripts/verify.js",
)
case(
    "a helper in another workspace",
    [replace("packages/kit/test/same.js", "assert.equal(a, b)", "true")],
    [replace("packages/kit/test/same.js", "assert.equal", "assert.strictEqual")],
    given=[
        replace("package.json", '"name"', '"workspaces": ["packages/*"],\n  "name"'),
        write("packages/kit/package.json", '{"name": "kit"}\n'),
        write(
            "packages/kit/test/same.js",
            "const assert = require('assert');\nmodule.exports = (a, b) => assert.equal(a, b);\n",
        ),
        replace(TEST, "assert.equal", "require('kit/test/same')"),
    ],
    setup='cp -R "$TOOLS/node_modules" . && ln -s ../packages/kit node_modules/kit',
)
case(
    "vitest, in the source",
    [replace("price.ts", "180", "190")],
    [replace("price.ts", "'discounts'", "'takes a tenth off'")],
    given=[
        delete(TEST),
        write("vitest.config.mjs", "export default { test: { includeSource: ['price.ts'] } };\n"),
        write(
            "price.ts",
            "export const total = (amount: number, percent: number) => amount - percent;\n\n"
            "if (import.meta.vitest) {\n  const { it, expect } = import.meta.vitest;\n"
            "  it('discounts', () => {\n    expect(total(200, 10)).toBe(180);\n  });\n}\n",
        ),
    ],
    check="node_modules/.bin/vitest run",
    setup='cp -R "$TOOLS/vitest/node_modules" .',
    fix=replace("price.ts", "amount - percent", "amount - (amount * percent) / 100"),
)
