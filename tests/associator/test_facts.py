import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinestream import Engine, KinestreamError, Recognition, read_facts
from kinestream.stage import Options
from kinestream.stages.associator.stage import Associator
from kinestream_schemas import Association, Fact
from kinestream_schemas.limits import MAX_FACTS
from kinestream_schemas.topics import DEAD_LETTERS
from tests.support.rig import Rig

KITCHEN = [
    ("cup", "white", "rectangle", "drink"),
    ("book", "white", "rectangle", "read"),
    ("bottle", "green", "rectangle", "drink"),
    ("plate", "white", "circle", None),
    ("snow", "white", None, None),
    ("friend", None, None, "wave"),
]


def knowing(facts=KITCHEN):
    engine = Engine()
    for fact in facts:
        engine.add_fact(*fact)
    return engine


def rows(recalled):
    return [(found.object, found.color, found.shape, found.action) for found in recalled]


@pytest.mark.parametrize(
    ("cue", "objects"),
    [
        ({"color": "white", "shape": "rectangle"}, ["book", "cup", "snow"]),
        ({"action": "drink"}, ["bottle", "cup"]),
        ({"color": " WHITE", "action": "Drink"}, ["cup"]),
        ({"shape": "circle"}, ["plate"]),
        ({"object": "plate"}, ["plate"]),
        ({"object": "friend"}, ["friend"]),
        ({"object": "cup", "action": "read"}, []),
        ({"color": "green", "shape": "circle"}, []),
        ({"color": "rectangle"}, []),
        ({"action": "jump"}, []),
    ],
)
def test_recall(cue, objects):
    by_name = {fact[0]: fact for fact in KITCHEN}
    assert rows(knowing().recall(**cue)) == [by_name[name] for name in objects]


def test_a_fact_that_says_less_ranks_lower():
    assert [found.score for found in knowing().recall(color="white", shape="rectangle")] == [1, 1, 0.5]


FACTS = st.lists(st.tuples(*(st.sampled_from(words) for words in ("abc", "de", "fg", "hij"))), min_size=1, max_size=8)


@given(FACTS, st.integers(1, 15), st.randoms())
def test_recall_is_the_join_of_looks_and_actions_in_any_order_of_teaching(facts, cued, random):
    cue = [word if cued >> place & 1 else None for place, word in enumerate(facts[0])]
    joined = {(*look[:3], deed[3]) for look in facts for deed in facts if look[0] == deed[0]}
    fitting = [row for row in joined if all(word in (None, own) for word, own in zip(cue, row, strict=True))]
    recalled = knowing(facts).recall(*cue)
    assert sorted(rows(recalled)) == sorted(fitting)
    assert knowing(random.sample(facts, len(facts))).recall(*cue) == recalled


def test_facts_are_forgotten_and_nonsense_is_refused():
    engine = knowing([*KITCHEN, ("cup", "grey", "circle", "pour")])
    engine.forget_facts("Cup", color="gray")
    assert rows(engine.recall(object="cup")) == [KITCHEN[0]]
    engine.forget_facts("cup")
    assert engine.recall(object="cup") == []
    for mistake, reason in (
        (lambda: engine.forget_facts("cup"), "no such fact"),
        (lambda: engine.add_fact("cup"), "needs a color, a shape or an action"),
        (lambda: engine.add_fact("cup", color="a\nb"), "control characters"),
        (engine.recall, "give a cue"),
        (lambda: engine.add_facts(Fact(object=f"{n}", color="red") for n in range(MAX_FACTS)), "up to 15,000 facts"),
    ):
        with pytest.raises(KinestreamError, match=reason):
            mistake()


@pytest.mark.parametrize(
    "text",
    [
        "object,color,shape,action\nwine glass,white,rectangle,drink\nplate,,circle,\n",
        "\ufeffOurs\r\n\r\nAction; Colour ;Note;Shape;OBJECT\r\ndrink;white;x;rectangle;wine\u00a0glass\r\n;;;;\r\n"
        "-;n/a;;circle;plate\r\n",
        '{"object": "wine glass", "color": "white", "shape": "rectangle", "action": "drink"}\n'
        '{"object": "plate", "shape": "circle", "color": null}\n',
    ],
)
def test_a_table_of_facts(tmp_path, text):
    (tmp_path / "facts.csv").write_text(text, encoding="utf-8", newline="")
    assert rows(read_facts(tmp_path / "facts.csv")) == [
        ("wine glass", "white", "rectangle", "drink"),
        ("plate", None, "circle", None),
    ]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("cup,white\n", "no header"),
        ("1,2\n3,4\n", "no header"),
        ("object,color\ncup,white\n,red\n", "line 3: object"),
        ("object,color\ncup,\n", "line 2: it needs"),
        ("object,action,gesture\ncup,a,b\n", "two columns"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(tmp_path, text, reason):
    (tmp_path / "facts.csv").write_text(text)
    with pytest.raises(KinestreamError, match=reason):
        read_facts(tmp_path / "facts.csv")


def event(kind, label, **fields):
    return Recognition(id=label, stream="s", kind=kind, label=label, score=1, start=0, end=1, library="", **fields)


def test_the_service_recalls_forward_and_backward_and_is_silent_on_the_unknown():
    engine = knowing()
    causes = [event("object", "white circle", color="white", shape="circle"), event("action", "jump")]
    causes += [event("gesture", "drink"), event("action", "wave")]
    rig = Rig(Associator(engine.library, Options()))
    outgoing = [out for cause in causes for out in rig.feed(cause.model_dump_json().encode())]
    heard = [Association.model_validate_json(out.value) for out in outgoing]
    assert [(a.cause, a.direction, [found.object for found in a.recalled]) for a in heard] == [
        ("white circle", "forward", ["plate", "snow"]),
        ("drink", "backward", ["bottle", "cup"]),
        ("wave", "backward", ["friend"]),
    ]
    assert [a.model_copy(update={"received": None}) for a in heard] == list(filter(None, map(engine.associate, causes)))
    headers = dict(outgoing[0].headers)
    assert (headers["ce_id"], headers["ce_type"]) == (heard[0].id.encode(), b"kinestream.association.forward")


def test_an_association_stays_a_small_record_and_a_bad_cause_is_a_dead_letter():
    engine = Engine()
    engine.add_facts(Fact(object=f"thing {number}", action="lift") for number in range(300))
    rig = Rig(Associator(engine.library, Options()))
    (out,) = rig.feed(event("gesture", "lift").model_dump_json().encode())
    assert (len(json.loads(out.value)["recalled"]), len(engine.recall(action="lift"))) == (100, 300)
    for cause in (event("object", "no look"), event("gesture", ""), event("gesture", "lift" + " " * 900)):
        assert [out.topic for out in rig.feed(cause.model_dump_json().encode())] == [DEAD_LETTERS]
