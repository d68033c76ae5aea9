format: 2
description: An agent that calls tools over several rounds, streamed too.
extends: basic
context_window: 8000
max_failure_rate: 0.05
rows:
  - probe: messages.system
    accept: [honoured, altered]
    why: the agent's instructions must reach the model
  - probe: tools.call
    why: a call must come as a call, with a name, an id and JSON arguments
  - probe: [tools.round_trip, tools.several_rounds]
    why: the model must see each tool result
  - probe: [tools.empty_assistant.null, tools.standard_fields_only]
    why: the agent sends its calls back as the SDK returned them
  - probe: tools.schema_keywords.choice_auto
    why: "most frameworks send tool_choice: auto with their tools"
    fallback: leave tool_choice out
  - probe: tools.parallel
    undecided: pass_if_untried
    why: each of several calls must be told from the others
  - probe: [tools.no_arguments, tools.escaping]
    undecided: pass_if_untried
    why: arguments must parse, and arrive as the model wrote them
  - probe: [tools.choice_required, tools.choice_named, tools.choice_none]
    on_failure: warn
    why: tool_choice is how an agent forces a step, or ends its loop
    fallback: offer only the tools that may be called, and ask for the call in the prompt
  - probe: [tools.strict, tools.truncated]
    on_failure: warn
    why: a tool must not run on arguments that are cut or outside its schema
    fallback: validate the arguments, and send errors back as the tool's result
  - probe: [tools.choice_allowed, tools.choice_allowed_required]
    accept: [honoured, rejected]
    on_failure: warn
    why: a tool that allowed_tools rules out must not be called
    fallback: offer only the tools that may be called
  - probe: tools.long_conversation
    undecided: pass
    why: a real task takes many tool rounds, and the model must still see the first result
  - probe: tools.text
    undecided: pass
    why: what the model says around its calls must reach the user whole
  - probe: stream.parity
    undecided: pass_if_untried
    why: a stream must have the text that the same request has unstreamed
    fallback: send requests unstreamed
  - probe: tools.values.long_in_result
    undecided: pass_if_untried
    why: a long result, such as a file, must reach the model whole
  - probe: params.context_overflow
    accept: [rejected, broken]
    undecided: pass_if_untried
    why: its history grows with each round, and a silent cut takes its instructions or its results
    fallback: count tokens before you send, and shorten the history yourself
  - rule:
      - tools.arguments_not_string
      - tools.arguments_repeated
      - tools.finish_without_calls
      - tools.id_missing
      - tools.id_repeated
      - tools.index_missing
      - tools.index_reused
      - tools.name_missing
    undecided: pass
    why: calls must be assembled, and matched with their results
  - rule: tools.finish_not_tool_calls
    on_failure: warn
    why: many loops go on only while the finish reason is tool_calls
    fallback: look for tool_calls in the message
  - rule: tools.unknown_name
    within: tools.call
    undecided: pass
    why: a call must name one of the tools that were offered
