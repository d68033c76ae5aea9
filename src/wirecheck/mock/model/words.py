"""The English that the toy model knows."""

import re


def _listed(text: str) -> tuple[str, ...]:
    return tuple(text.split())


FREQUENT = _listed("the a and of to in was it that with on for as at by she he they")

STORY = _listed("""
    river hill house road garden window morning evening light water stone tree field village city bridge door table
    letter friend child mother father king queen sailor farmer teacher doctor bird horse dog cat fish boat ship train
    wind rain snow sun moon star sky sea island forest mountain valley fire bread apple book song voice hand eye heart
    old young small great quiet bright dark warm cold green blue red white black little high deep slow quick happy
    walked found saw heard made took gave came went stood sat ran opened closed carried watched waited asked told knew
    slowly softly again always often soon still almost together away home under over near beyond before after through
    winter summer spring autumn night day year market tower lamp paper silver gold glass wall path cloud shadow dream
""")

FUNCTION = _listed("""
    a about all also am an and any are as at be been but by can could did do does each for from had has have he her
    here him his how i if in into is it its just me my no not now of on one only or our please s she should so some
    than that the their them then there these they this those to us was we were what when where which who whom whose
    why will with would you your tell give get use using call tool tools function given return returns
""")

OTHER = _listed("""
    hello world yes ok thanks thank good well very much many more most other same different new first second third last
    next two three four five six seven eight nine ten hundred thousand word words sentence sentences line text message
    answer question reply respond repeat say said write read count list story essay poem joke long short exactly nothing
    else something anything everything never forever once twice times time date name number value code secret password
    system user assistant developer helpful instruction instructions follow ignore remember note notes result error
    weather temperature unit celsius fahrenheit country location capital color colour animal food people person place
    type object string integer boolean array null true false properties required description enum items additional
    json schema format data file image audio search query order price email address title content status id key
    current make take look find know think want need like help work show send add start stop end keep put let go come
    see brown fox jumps lazy between without because while until every both few own such too up down out off back
    alpha beta gamma delta banana orange lemon padding filler example test token tokens model language plain prose
    paris rome london tokyo berlin france fact facts thing things way life part point kind right left today tomorrow
""")

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_]+")
_FUNCTION = frozenset(FUNCTION)


def content_words(text: str) -> set[str]:
    """The words that carry meaning, in lower case and singular. Identifiers are split into their words."""
    words = (word.lower() for word in _WORD.findall(text))
    return {word.removesuffix("s") if len(word) > 3 else word for word in words if word not in _FUNCTION}
