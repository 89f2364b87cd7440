# Managed by ralph: `ralph install codex` replaces this file.
interface:
  display_name: "Ralph"
  short_description: "TASK, or cancel, status, resume, help"
policy:
  allow_implicit_invocation: false
