# Written by `python -m benchmarks.clients profiles`, from openai-agents 0.30.0.
format: 2
description: "The OpenAI Agents SDK with its defaults, on Responses."
modes: [responses, responses-stream]
max_failure_rate: 0.05
not_tested:
  - {what: "the effect of annotations, id, include, logprobs, status, strict, summary", how: "run the application on this endpoint, or compare with the old one (--baseline or `wirecheck pair`)"}
  - {what: "the reasoning of earlier turns, at its real size", how: "run the application on this endpoint, or compare with the old one (--baseline or `wirecheck pair`)"}
  - {what: "a conversation of more than twenty rounds, and your own texts and tools", how: make a contract from your own traffic}
rows:
  - profile: openai-agents
    api: responses
    modes: [responses, responses-stream]
    sends_back: [reasoning]
    request:
      include: []
      input:
        - {role: user, content: <text 60>}
        - {id: rs_000000000000000000000000000000000000000000000001, summary: [], type: reasoning}
        - {id: msg_000000000000000000000000000000000000000000000002, content: [{annotations: [], text: <text 41>, type: output_text, logprobs: []}], role: assistant, status: completed, type: message}
        - {role: user, content: <text 25>}
        - {id: rs_000000000000000000000000000000000000000000000003, summary: [], type: reasoning}
        - {id: msg_000000000000000000000000000000000000000000000004, content: [{annotations: [], text: <text 66>, type: output_text, logprobs: []}], role: assistant, status: completed, type: message}
        - {role: user, content: <text 28>}
        - {<repeat>: 2, of: [{id: rs_000000000000000000000000000000000000000000000012, summary: [], type: reasoning}, {id: msg_000000000000000000000000000000000000000000000013, content: [{annotations: [], text: <text 27>, type: output_text, logprobs: []}], role: assistant, status: completed, type: message}, {role: user, content: <text 25>}]}
        - {id: rs_000000000000000000000000000000000000000000000007, summary: [], type: reasoning}
        - {arguments: <json 16>, call_id: call_000000000000000000000008, name: get_weather, type: function_call, id: fc_000000000000000000000000000000000000000000000009, status: completed}
        - {arguments: <json 15>, call_id: call_000000000000000000000010, name: get_weather, type: function_call, id: fc_000000000000000000000000000000000000000000000011, status: completed}
        - {call_id: call_000000000000000000000008, output: <text 14>, type: function_call_output}
        - {call_id: call_000000000000000000000010, output: <text 13>, type: function_call_output}
        - {id: rs_000000000000000000000000000000000000000000000014, summary: [], type: reasoning}
        - {arguments: "{}", call_id: call_000000000000000000000015, name: current_time, type: function_call, id: fc_000000000000000000000000000000000000000000000016, status: completed}
        - {call_id: call_000000000000000000000015, output: <text 9>, type: function_call_output}
      instructions: <text 47>
      tools:
        - {name: get_weather, parameters: {properties: {city: {title: <text 4>, type: string}}, required: [city], title: <text 16>, type: object, additionalProperties: false}, strict: true, type: function, description: <text 26>}
        - {name: current_time, parameters: {properties: {}, title: <text 17>, type: object, additionalProperties: false, required: []}, strict: true, type: function, description: <text 21>}
  - probe: tools.long_conversation
    undecided: pass
    why: a real task takes many tool rounds, and the model must still see the first result
  - probe: tools.text
    undecided: pass
    why: what the model says around its calls must reach the user whole
  - rule: "*"
    unless_survived_by: openai-agents
    within: profile
    why: openai-agents must read each reply without an exception, and without damage
