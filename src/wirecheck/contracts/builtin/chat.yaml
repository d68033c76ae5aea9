format: 2
description: A streaming chat interface, with history, that shows text as it comes.
extends: basic
max_failure_rate: 0.05
rows:
  - probe: messages.system
    accept: [honoured, altered]
    why: the assistant's instructions must reach the model
  - probe: messages.history
    why: each turn sends the whole conversation
  - probe: messages.consecutive_user
    accept: [honoured, altered]
    why: a user may write again after a reply was stopped or failed
    fallback: join the two messages before sending
  - probe: stream.parity
    undecided: pass_if_untried
    why: a stream must have the text that the same request has unstreamed
    fallback: send requests unstreamed
  - probe: stream.unicode
    why: accents, emoji and CJK text must come through whole
  - probe: stream.buffering
    why: text must show as it is written
    fallback: "send Accept-Encoding: identity, or switch buffering off in the proxy"
  - probe: stream.closes
    on_failure: warn
    why: the interface goes on showing that a reply is coming until the body ends
    fallback: treat the finish reason as the end
  - probe: stream.early_error
    on_failure: warn
    why: a refused request should be an HTTP error, not an empty reply
  - rule: [endpoint.markup_in_content, stream.not_streamed]
    within: [endpoint.chat, messages.system, messages.history, stream.basic]
    why: the user sees whatever is in the content, as it comes
