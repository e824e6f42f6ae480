from hypothesis import given
from hypothesis import strategies as st

from lib_debfilter.core.words import find_word
from lib_debfilter.families.cross_attention import CHUNK_ROWS
from lib_debfilter.families.cross_attention.rows import rows_onward, word_rows

WORDS = ["man", "deliveryman", "zookeeper", "z", "sign language interpreter", "CEO", "café", "fire-fighter"]


@given(st.lists(st.sampled_from([*WORDS, ",", "a", "8k"]), min_size=1, max_size=60), st.data())
def test_a_words_rows_hold_its_own_tokens_wherever_it_stands(model, words, data):
    place = data.draw(st.integers(0, len(words) - 1))
    text, head = " ".join(words), "".join(f"{word} " for word in words[:place])
    chunks = model.tokens(text)
    rows = word_rows(model, text, (len(head), len(head) + len(words[place])))
    assert [chunks[row // CHUNK_ROWS][row % CHUNK_ROWS - 1] for row in rows] == model.tokens(words[place])[0]
    assert rows[0] - 2 * (rows[0] // CHUNK_ROWS) - 1 == sum(map(len, model.tokens(head)))


def test_an_offset_reaches_on_to_the_end_of_its_own_chunk():
    assert rows_onward([74, 75, 152]) == [74, 75, 76, 152, 153]


def test_only_whole_words_outside_tags_are_found():
    prompt = "deliveryman, (Man:1.2), <lora:man:1>, woman, old_man, man's hat"
    assert [prompt[start - 1 : end + 1] for start, end in find_word("man", prompt)] == ["(Man:", "_man,", " man'"]
    assert find_word("office worker", "solo, office_worker") == [(6, 19)]
    assert find_word("c++ (dev)", "a c++ (dev)") == [(2, 10)]
    assert find_word("(doctor),", "a (doctor:1.2)") == [(3, 9)]
