"""Whether replies depend on what the user writes.

A token count can be made up from the length of a request. It shows that a text arrived only where replies do.
"""

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.prompts import FILLER, NOTE, OPEN_ENDED, QUESTION, to_copy
from wirecheck.experiment.trial import SHORT, Trial, together


async def fixed_replies(trial: Trial) -> tuple[Reply, ...]:
    """Returns the replies to unrelated requests if they all have one text, and otherwise none."""
    asked, story = await trial.control(trial.prompt(f"{NOTE} {QUESTION}")), await trial.control(trial.baseline)
    if not asked.text or asked.text != story.text:
        return ()
    # A model may open every reply with the same words, so these get more room.
    others = await together(trial.control(trial.prompt(ask, 4 * SHORT)) for ask in (to_copy(FILLER), OPEN_ENDED[2]))
    return (asked, story, *others) if others[0].text == others[1].text else ()


async def answers_each_in_its_way(trial: Trial) -> bool:
    """Whether a reply takes up its question, or three prompts each get a text of their own twice.

    Texts that are drawn at random from any one list pass the second test less than 1 time in 100.
    """
    asked, story = await trial.control(trial.prompt(f"{NOTE} {QUESTION}")), await trial.control(trial.baseline)
    if "code word" in asked.text.lower() and "code" not in story.text.lower():
        return True
    replies = (asked, story, await trial.control(trial.prompt(f"{FILLER} {QUESTION}")))
    if len({reply.text for reply in replies}) < len(replies):
        return False
    for reply in replies:
        again = await trial.ask(reply.prompt, 1, control=True)
        if again.copy_of or again.text != reply.text:
            return False
    return True
