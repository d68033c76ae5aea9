"""The messages that several probes send. They are the same in every run, so that two runs can be compared."""

from itertools import cycle, islice

from wirecheck.wire.prompt import Content, Message

STORY = "Write a long story about a fox."
HELLO = "Say hello in one word."
VARIED = "Write ten random words."
OPEN_ENDED = (STORY, "Describe an imaginary city.", "Invent a recipe and explain it.", "Write about an old sailor.")
SMALL_TALK = ("Write a poem about the sea.", "Explain why the sky is blue.", "Write a story about a fox.")
BRIEF = {
    STORY: "Write two sentences about a fox.",
    OPEN_ENDED[1]: "Describe an imaginary city in two sentences.",
    OPEN_ENDED[2]: "Invent a dish, and describe it in two sentences.",
    OPEN_ENDED[3]: "Write two sentences about an old sailor.",
    SMALL_TALK[0]: "Write two lines of verse about the sea.",
    SMALL_TALK[1]: "Explain in one sentence why the sky is blue.",
    SMALL_TALK[2]: "Write one sentence about a fox.",
}
"""What is asked instead where the limit has room for thinking, and so no longer keeps the answer short."""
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
