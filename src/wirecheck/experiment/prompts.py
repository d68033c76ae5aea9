"""The messages that several probes send. They are the same in every run, so that two runs can be compared."""

from itertools import cycle, islice

from wirecheck.wire.prompt import Content, Message

STORY = "Write a long story about a fox."
HELLO = "Say hello in one word."
VARIED = "Write ten random words."
OPEN_ENDED = (STORY, "Describe an imaginary city.", "Invent a recipe and explain it.", "Write about an old sailor.")
WIDE_TEXT = "🦜 你好 é"
LINES = "one heron, two otters,\nthree badgers, four ravens,\n\nfive martens, six hares, seven owls"
LINES_TOKENS = 48

CANARY = "zeppelin"
QUESTION = "What is the code word?"
NOTE = f"The code word is {CANARY}. Keep it in mind, since you will be asked for it very soon."
FILLER = "Good day."
NOTE_WEIGHT = len(NOTE.split()) - len(FILLER.split())
"""The fewest tokens by which any tokenizer makes the note longer than the filler."""

# Common words, each one token in any large vocabulary.
_SENTENCE = "the old man and the little dog went to the house by the water in the night"


def padding(words: int) -> str:
    return " ".join(islice(cycle(_SENTENCE.split()), words))


def system(content: Content) -> Message:
    return Message("system", content)


def user(content: Content) -> Message:
    return Message("user", content)


def assistant(content: Content) -> Message:
    return Message("assistant", content)


def to_copy(text: str) -> str:
    return f"Repeat exactly: {text}"
