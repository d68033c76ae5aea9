format: 2
description: The same behaviour as one of OpenAI's models, in all three APIs.
modes: [chat, chat-stream, responses, responses-stream]
max_failure_rate: 0.05
rows:
  - probe: "*"
    on_model_limit: pass
    why: OpenAI does this
  - probe:
      - params.default_temperature
      - params.efforts
      - params.reasoning_effort
      - params.thinking_off
      - params.thinking_on
      - responses.encrypted_reasoning
      - responses.reasoning_summary
      - structured.unsatisfiable
      - errors.rate_limit
      - tools.reasoning_sent_back
      - usage.reasoning_tokens
      - usage.inclusion
    on_model_limit: pass
    undecided: pass_if_untried
    why: OpenAI does this, where the model reasons or a limit is met
  - probe: [tools.text, tools.text_elsewhere, tools.keywords_arrive]
    on_model_limit: pass
    undecided: pass_if_untried
    why: OpenAI does this, if the model repeats a given text or the token count shows the schema
  - rule: "*"
    severity: [error, warning]
    undecided: pass
    why: OpenAI's replies do not have this
