format: 2
description: Text in, text out, streamed too.
rows:
  - probe: endpoint.chat
    accept: [honoured, altered]
    why: a plain request must get text back
  - probe: messages.system
    accept: [honoured, altered]
    undecided: pass_if_untried
    why: instructions must reach the model
    fallback: put the instructions in the first user message
  - probe:
      - messages.intact.long
      - messages.intact.unicode
      - messages.text_parts.user
      - messages.text_parts.first
      - messages.text_parts.assistant
    accept: [honoured, rejected, broken]
    undecided: pass_if_untried
    why: what the user wrote, and what was answered, must reach the model, or get an error
  - probe: messages.consecutive_user
    accept: [honoured, altered, rejected, broken]
    undecided: pass_if_untried
    why: each user message must reach the model, or get an error
    fallback: join the two messages before sending
  - probe: messages.history
    undecided: pass_if_untried
    why: the earlier turns of a conversation must reach the model
    fallback: repeat what matters in the last user message
  - probe: messages.pairs.history_with_system
    accept: [accepted, rejected, broken]
    undecided: pass_if_untried
    why: most conversations have both a system message and earlier turns
  - probe: stream.basic
    accept: [honoured, altered]
    why: a streamed request must get its text as a stream
    fallback: send requests unstreamed
  - probe: stream.finish_reason
    accept: [honoured, altered]
    why: without a finish reason, a stream that was cut looks like one that ended
  - probe: params.max_tokens
    accept: [honoured, altered, rejected]
    on_failure: warn
    why: a limit that is silently dropped lets replies, and their cost, run on
    fallback: send max_completion_tokens
  - probe: stream.done
    accept: [honoured, altered]
    on_failure: warn
    why: some clients wait for [DONE]
    fallback: treat the finish reason as the end
  - rule:
      - endpoint.body_cut
      - endpoint.body_not_json
      - endpoint.choices_missing
      - endpoint.content_not_text
      - endpoint.over_limit
      - stream.cut_short
      - stream.data_not_json
      - stream.finish_missing
      - stream.not_asked
      - stream.after_done
      - stream.after_finish
      - stream.text_repeated
    within: [endpoint.chat, messages.system, params.max_tokens, stream.basic, stream.done, stream.finish_reason]
    undecided: pass
    why: the text must arrive whole, once, and where clients look for it
