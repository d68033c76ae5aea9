format: 1
description: The OpenAI Agents SDK, set to Chat Completions.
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
  - rule: [endpoint.*, tools.*, stream.*]
    hurts: openai-agents
    undecided: pass
    why: openai-agents raises on this, or hands on a damaged reply
