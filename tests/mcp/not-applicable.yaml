# Checks that a server with only tools cannot take part in.
# The suite fails if one of them starts to pass.
server:
  # No tool demands a capability: a client that cannot ask its user is sent to the speaker.
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  # There are no prompts and no resources.
  - caching:sep-2549-prompts-list-caching-hints
  - caching:sep-2549-resources-list-caching-hints
  - caching:sep-2549-resources-templates-list-caching-hints
