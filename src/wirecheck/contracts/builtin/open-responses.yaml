# Where the specification, its compliance suite and OpenAI disagree:
# - The specification demands [DONE]. OpenAI sends none, and the suite does not look for it. Here it is a warning.
# - The schema allows only null as a response's text.format.schema. OpenAI repeats the schema. Here either will do.
# - The specification allows items and events with a vendor's prefix, such as acme:trace. The suite refuses them.
#   Here they pass.
# - Raw reasoning comes in response.reasoning.delta. OpenAI's name for that, response.reasoning_text.delta, fails here,
#   as it does in the suite.
# - The text allows null in a reasoning item's content and encrypted_content. The schema and the suite do not, and
#   neither does this contract.
# - The suite passes a reply without metadata or object. The schema requires both, and so does this contract.
# - The suite passes a server that drops a system message, an image or the history, and fails a model that calls no
#   tool. Here the content must arrive, and a weak model is not the server's fault.
format: 2
description: "The Open Responses specification of 2026-04-24, over HTTP."
modes: [responses, responses-stream]
max_failure_rate: 0.05
not_tested:
  - {what: WebSocket, how: "run the specification's own compliance suite"}
  - {what: "truncation: disabled, on a prompt that is too long", how: "check with --only params.context_overflow"}
rows:
  - probe: responses.basic
    accept: [honoured, altered, rejected]
    why: a plain request must get an answer, though a message without a type may be refused
  - probe:
      - responses.open_spec.response
      - responses.open_spec.string
      - responses.open_spec.stream
      - responses.open_spec.call
      - responses.open_spec.streamed_call
      - responses.open_spec.compact
    accept: [honoured]
    why: a client that is generated from the specification refuses a reply outside its schemas
  - probe: responses.open_spec.reasoning
    accept: [honoured]
    undecided: pass_if_untried
    why: reasoning must come in the specification's items and events
  - probe: [responses.open_spec.system, responses.open_spec.history, responses.open_spec.phase]
    accept: [honoured]
    why: each kind of message must be accepted, and reach the model
  - probe: responses.open_spec.compact_without_model
    accept: [honoured]
    why: the specification requires a model, and its suite wants 400 or 422 without one
  - probe: responses.open_spec.done
    accept: [honoured]
    on_failure: warn
    why: the specification demands it, though OpenAI sends none and the compliance suite does not look
    fallback: stop reading at response.completed, response.incomplete or response.failed
  - probe: responses.compact
    why: the compacted output must serve as the input of a new response
  - probe: messages.image
    why: an image must reach the model
  - probe: responses.previous_response_id
    why: the server must load the input and the output of the earlier response
  - probe: [tools.choice_required, tools.choice_none]
    why: the model must call a tool, or must call none
  - probe: [tools.choice_allowed, tools.choice_allowed_required]
    accept: [honoured]
    why: the server must keep the model to the tools that allowed_tools lists
  - rule:
      - responses.event_name
      - responses.item_not_added
      - responses.item_not_done
      - responses.part_not_added
      - responses.part_not_done
      - responses.out_of_order
    why: each event is named by its type, and each item and part opens before its deltas and closes after them
