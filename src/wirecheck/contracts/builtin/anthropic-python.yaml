# Written by `python -m benchmarks.clients profiles`, from anthropic 2.25.0.
format: 2
description: "Anthropic's official Python SDK with its stream helper and tools."
modes: [anthropic, anthropic-stream]
max_failure_rate: 0.05
not_tested:
  - {what: "the effect of max_tokens", how: "run the application on this endpoint, or compare with the old one (--baseline or `wirecheck pair`)"}
  - {what: "the reasoning of earlier turns, at its real size", how: "run the application on this endpoint, or compare with the old one (--baseline or `wirecheck pair`)"}
  - {what: "a long conversation, and your own texts and tools", how: make a contract from your own traffic}
rows:
  - profile: anthropic-python
    api: anthropic
    modes: [anthropic, anthropic-stream]
    sends_back: [reasoning]
    headers: {anthropic-version: "2026-10-21"}
    request:
      max_tokens: 1024
      messages:
        - {role: user, content: <text 60>}
        - {role: assistant, content: [{text: <text 41>, type: text}]}
        - {role: user, content: <text 25>}
        - {role: assistant, content: [{text: <text 66>, type: text}]}
        - {role: user, content: <text 28>}
        - {<repeat>: 2, of: [{role: assistant, content: [{text: <text 27>, type: text}]}, {role: user, content: <text 25>}]}
        - {role: assistant, content: [{id: toolu_000000000000000000000001, input: {note: <text 5>}, name: get_weather, type: tool_use}, {id: toolu_000000000000000000000002, input: {note: <text 4>}, name: get_weather, type: tool_use}]}
        - {role: user, content: [{type: tool_result, tool_use_id: toolu_000000000000000000000001, content: <text 14>}, {type: tool_result, tool_use_id: toolu_000000000000000000000002, content: <text 13>}]}
        - {role: assistant, content: [{id: toolu_000000000000000000000003, input: {}, name: current_time, type: tool_use}]}
        - {role: user, content: [{type: tool_result, tool_use_id: toolu_000000000000000000000003, content: <text 9>}]}
      system: <text 47>
      tools:
        - {name: get_weather, description: <text 26>, input_schema: {additionalProperties: false, properties: {city: {title: <text 4>, type: string}}, required: [city], type: object}}
        - {name: current_time, description: <text 21>, input_schema: {additionalProperties: false, properties: {}, type: object}}
  # The rows from here on are written by hand.
  - probe: [anthropic.key_header.bearer, anthropic.versions.new]
    undecided: pass_if_untried
    why: version 2 of the SDK sends the key as Authorization, and names the newer API version
    fallback: use version 1 of the SDK
  - probe: anthropic.key_header.x_api_key
    on_failure: warn
    why: version 1 of the SDK sends the key in x-api-key
    fallback: give the key as auth_token
  - probe: anthropic.tools_streamed
    accept: [honoured, altered]
    undecided: pass_if_untried
    why: a tool loop goes on only while the stop reason is tool_use
  - probe: tools.parallel
    accept: [honoured, altered]
    undecided: pass_if_untried
    why: the stream helper keeps only the first of several calls that share a block
  - probe: anthropic.thinking_round
    accept: [honoured, accepted, altered, ignored]
    undecided: pass_if_untried
    why: a turn with thinking goes back as it came, and must be accepted
    fallback: switch thinking off
  - rule:
      - anthropic.field_needed
      - anthropic.field_type
      - anthropic.start_missing
      - anthropic.end_missing
      - anthropic.event_name
      - anthropic.done_event
      - anthropic.block_index
      - anthropic.delta_kind
      - anthropic.calls_merged
    undecided: pass
    why: the SDK raises an exception on this, or returns a damaged message
