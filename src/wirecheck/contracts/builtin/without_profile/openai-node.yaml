format: 1
description: The official Node SDK with its stream helpers, on Chat Completions.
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
  - probe: tools.empty_assistant.null
    undecided: pass
    why: calls are sent back as they came, with null content
  - rule: [endpoint.*, structured.*, tools.*, stream.*, errors.*, usage.*]
    hurts: openai-node
    undecided: pass
    why: openai-node raises on this, or hands on a damaged reply
