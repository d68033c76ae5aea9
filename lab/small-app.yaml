description: A small chat application that streams, limits its replies and stops them at a marker.
modes: [chat-stream]
max_failure_rate: 0.1
rows:
  - probe: stream.basic
  - probe: stream.buffering
  - probe: params.max_completion_tokens
  - probe: params.stop
  - probe: messages.system
