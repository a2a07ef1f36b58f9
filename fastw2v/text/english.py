"""English word lists."""

# Function words. Negations such as "not" and "don't" are excluded, since they change the meaning.
_STOP_WORDS = """
    a an the this that these those each every some any all both either other another such own same
    i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his
    himself she her hers herself it its itself they them their theirs themselves
    who whom whose which what when where why how there here then now
    am is are was were be been being have has had having do does did doing
    will would shall should can could may might must
    i'm i've i'll i'd we're we've we'll we'd you're you've you'll you'd he's he'll he'd
    she's she'll she'd it's it'll they're they've they'll they'd that's there's what's let's
    and or but so if as because while although though than whether also too very just
    of in on at to for from by with about into onto over under up down out off through between
    among during before after above below again further once until upon within
"""
ENGLISH_STOP_WORDS = frozenset(_STOP_WORDS.split())

# Allowed inside a phrase, as in "bank of america". The set equals gensim's.
_CONNECTOR_WORDS = "a an and at by for from in of on or the to with without"
ENGLISH_CONNECTOR_WORDS = frozenset(_CONNECTOR_WORDS.split())
