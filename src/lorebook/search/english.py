"""What search knows about English. Text in other languages loses only these refinements."""

import re

STOP_WORDS = """
    a about above after again all also am an and any are as at be because been before being below between both but by
    can could did do does doing down during each ever few for from further had has have having he her here hers herself
    him himself his how i if in into is it its itself just many me might more most much my myself no nor not of off on
    once only or other our ours out over own please same she should so some such than that the their theirs them
    themselves then there these they this those through to too under until up us very was we were what when where which
    while who whom whose why will with would you your yours yourself
    i'm i've i'd i'll we're we've we'll you're you've they're don't didn't doesn't isn't wasn't can't
"""

ROUTINE_WORDS = """
    yes yeah yep no ok okay sure thanks thank great good fine nice right sounds looks go ahead continue proceed next
    carry keep try retry now still let make run rerun test fix fail error commit push pull merge check build lint format
    change update add remove undo revert stop wait show explain work done file code command one thing way
    happen discuss talk decide agree choose pick use drop switch replace end
    review look comment branch pr open create description short split separate start implement plan step want need
"""
"""Words that steer an agent through its work, and say nothing of what the work is about."""

# The stemmer knows only regular endings.
_FORMS = """
    begin began begun, break broke broken, bring brought, build built, buy bought, catch caught, child children,
    choose chose chosen, come came, draw drew drawn, drive drove driven, eat ate eaten, feel felt, find found,
    fly flew flown, get got gotten, give gave given, go went gone, grow grew grown, hear heard, hold held,
    keep kept, know knew known, lose lost, make made, meet met, pay paid, person people, run ran, say said,
    see saw seen, sell sold, send sent, speak spoke spoken, spend spent, take took taken, teach taught, tell told,
    think thought, throw threw thrown, win won, write wrote written
"""
IRREGULAR = {form: base for base, *forms in map(str.split, _FORMS.split(",")) for form in forms}

FIRST_PERSON = frozenset(
    ("i", "me", "my", "mine", "we", "our", "i'm", "i've", "i'd", "i'll", "we're", "we've", "we'll")
)

ABOUT_THE_USER = re.compile(r"\b(?:I|me|my)\b", re.IGNORECASE)
ABOUT_THE_ASSISTANT = re.compile(r"\b(?:did|have|had) you\b|\byou (?:\w+ed|said|told|gave|wrote|made)\b", re.IGNORECASE)
ABOUT_A_COMMAND = re.compile(
    r"\b(?:commands?|invo\w+|flags?|arguments?|one-liner|run|ran|execute\w*|how (?:did|do|can) (?:we|i|you))\b",
    re.IGNORECASE,
)
ABOUT_AN_OUTCOME = re.compile(
    r"\b(?:end(?:ed|s)? up|in the end|final\w*|eventually|(?:land|settl)\w* on|now(?:adays)?|still|current\w*|latest"
    r"|these days|any ?more)\b",
    re.IGNORECASE,
)
EXPLAINING_WORDS = (
    "because since so instead rather cause caused causes reason fix fixed fixes issue problem bug need needs needed"
)
EXPLAINS = re.compile(rf"\b(?:{EXPLAINING_WORDS.replace(' ', '|')})\b", re.IGNORECASE)
TELLS_OF_A_CHANGE = re.compile(
    r"\b(?:instead|no longer|any ?more|after all|actually|back to|roll(?:ed)? back|moved|changed"
    r"|(?:revert|replac|switch|swap|remov|drop|renam)\w*)\b",
    re.IGNORECASE,
)
OPENS_A_QUESTION = re.compile(r"\W*(?:wh(?:y|at|ich|en|ere|o)|how|did|was|were|remind me)\b", re.IGNORECASE)
ASKS_FOR_WORK = re.compile(
    r"\b(?:(?:can|could|would|will) (?:you|we)(?! (?:remind|remember|recall|tell))|should (?:we|i)|let'?s)\b",
    re.IGNORECASE,
)
ABOUT_THE_PAST = re.compile(
    r"\b(?:did|didn't|was|were|had|ago|before|already|last time|remember|remind|used to)\b", re.IGNORECASE
)
ASKS_WHAT_WE_DID = re.compile(r"\b(?:did(?:n't)? (?:we|i|you)|last time|remember|remind)\b", re.IGNORECASE)
FOLLOWS_ON = re.compile(r"^\W*(?:and|but|also|so|ok|yes|yeah|no)\b|\b(?:this|these|that|it)\b", re.IGNORECASE)
TELLS_OF_THE_PRESENT = re.compile(r"\b(?:now|gone)\b", re.IGNORECASE)
