# always_run, because a commit that only deletes a manifest matches no file pattern.
- id: rolecast
  name: rolecast
  description: Renders the RBAC of the staged manifests, and fails until the result is staged too.
  entry: rolecast pre-commit
  language: rust
  pass_filenames: false
  always_run: true
