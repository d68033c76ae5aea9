format: 1
description: The official Python SDK with its stream and parse helpers, on Chat Completions.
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
  - probe: [structured.json_schema, structured.streamed]
    why: parse() validates the content against its model
  - rule: [endpoint.*, params.*, structured.*, tools.*, stream.*, errors.*, usage.*]
    hurts: openai-python
    undecided: pass
    why: openai-python raises on this, or hands on a damaged reply
  - rule: tools.unknown_name
    within: [tools.call, tools.streamed]
    undecided: pass
    why: a call must name one of the tools that were offered
  - rule: endpoint.finish_reason_missing
    within: endpoint.chat
    why: finish_reason is typed as never None, and parse() relies on it to notice a cut reply
  - rule: endpoint.role_wrong
    why: the message is sent back as it came, and its role is then refused
