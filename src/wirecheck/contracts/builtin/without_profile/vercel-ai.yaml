format: 1
description: The Vercel AI SDK, through its openai-compatible provider.
max_failure_rate: 0.05
rows:
  - probe: [endpoint.chat, stream.basic]
    accept: [honoured, altered]
    why: text must come back, streamed and unstreamed
  - probe: [tools.call, tools.streamed]
    accept: [honoured, altered]
    why: tool calls must come as calls, streamed and unstreamed
  - probe: [tools.round_trip, tools.standard_fields_only]
    why: tool results must be taken, without the fields of a vendor
  - rule: [endpoint.*, tools.*, stream.*, errors.*, usage.*]
    hurts: vercel-ai
    undecided: pass
    why: vercel-ai raises on this, or hands on a damaged reply
