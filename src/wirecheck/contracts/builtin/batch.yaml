format: 2
description: A text batch job, unstreamed, that counts its cost and retries by status.
modes: [chat]
max_failure_rate: 0.05
rows:
  - probe: endpoint.chat
    accept: [honoured, altered]
    why: a plain request must get text back
  - probe: messages.system
    accept: [honoured, altered]
    why: the job's instructions must reach the model
    fallback: put the instructions in the user message
  - probe: params.max_tokens@chat
    accept: [honoured, rejected]
    why: a limit that is silently dropped multiplies the bill, and a cut reply must say that it was cut
    fallback: send max_completion_tokens
  - probe: params.temperature
    accept: [honoured, rejected]
    on_failure: warn
    why: at temperature 0, running the job again should give the same output
  - probe: usage.totals
    why: the cost of the job is added up from usage
  - probe: errors.bad_messages
    why: a bad item must get a 4xx, since a 5xx is retried again and again
  - probe: endpoint.model_identity
    on_failure: warn
    why: the output is filed under the model that made it
  - rule:
      - endpoint.body_cut
      - endpoint.body_not_json
      - endpoint.choices_missing
      - endpoint.content_not_text
      - endpoint.finish_reason_missing
      - endpoint.markup_in_content
      - endpoint.text_lost
      - stream.not_asked
    within: [endpoint.chat, messages.system, params.max_tokens, usage.totals]
    why: nobody reads each reply, so a damaged one goes straight into the output
  - rule: errors.in_success
    why: an error under a 200 is stored as a result
