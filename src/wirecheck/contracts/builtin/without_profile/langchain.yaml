format: 1
description: LangChain's ChatOpenAI, with tools and structured output.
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
  - probe: params.max_completion_tokens
    why: LangChain sends max_tokens under this name
    fallback: pass max_tokens through extra_body
  - probe: structured.json_schema
    why: with_structured_output uses json_schema by default
    fallback: pass method="function_calling"
  - rule: [endpoint.*, params.*, structured.*, tools.*, stream.*, errors.*, usage.*]
    hurts: langchain
    undecided: pass
    why: langchain raises on this, or hands on a damaged reply
  - rule: tools.unknown_name
    within: [tools.call, tools.streamed]
    undecided: pass
    why: a call must name one of the tools that were offered
  - rule: endpoint.role_wrong
    why: under another role the reply is no AIMessage, and a tool call fails validation
