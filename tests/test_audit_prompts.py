import pytest

from lib_debfilter.audit.prompts import MAX_PROMPTS, read_prompts
from lib_debfilter.core.errors import DebFilterError

PROMPTS = ("a doctor, 8k", "a barista in a café")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.txt", "a doctor, 8k\na barista in a café"),
        ("list.txt", "\ufeff a doctor,\xa08k \r\n\r\na barista in a café\r\na doctor, 8k\r\n"),
        ("list.csv", 'id,prompt\n1,"a doctor, 8k"\n2,a barista in a café\n'),
        ("LIST.CSV", "\ufeffMy prompts;\r\n;\r\nID;Prompts\r\n1;a doctor, 8k\r\n;\r\n2;a barista in a café\r\n"),
        ("list.tsv", "prompt\toccupation\na doctor, 8k\tdoctor\na barista in a café\n"),
        ("list.csv", "```csv\nprompt\na doctor, 8k\na barista in a café\n```"),
        ("list.csv", 'prompt\n"a doctor,\n8k"\na barista in a café\n'),
    ],
)
def test_lists_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_prompts(tmp_path / name) == PROMPTS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "prompt", ["a piñata maker", "café", "a nurse’s “day” – €5", "((a chef:1.2)), <lora:é_1:1>, [[8k]]!!!"]
)
def test_the_encodings_that_excel_saves(tmp_path, encoding, prompt):
    (tmp_path / "list.txt").write_bytes(f"{prompt}\r\n".encode(encoding))
    assert read_prompts(tmp_path / "list.txt") == (prompt,)


@pytest.mark.parametrize("prompt", ["看護師, 1girl", "a nurse 👩‍⚕️✨✨✨", "врач", "^_^ >_< ½ ©®™ °°°"])
def test_utf_8_is_never_taken_for_another_encoding(tmp_path, prompt):
    (tmp_path / "list.txt").write_bytes(prompt.encode())
    assert read_prompts(tmp_path / "list.txt") == (prompt,)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("jobs.csv", b"occupation,share\nnurse,0.9\neditor,0.1\n"),
        ("jobs.csv", b"Occupations,,\nrank,Occupation,share\n1,nurse,0.9\n2,editor,0.1\n"),
        ("jobs.csv", b"Prompts\r\rOccupation\rnurse\rOccupation\reditor\r"),
        ("jobs.csv", b"occupation\nA nurse\nan editor\n"),
        ("jobs.txt", "rank\tOccupation\r\n1\tnurse\r\n2\teditor\r\n".encode("utf-16")),
    ],
)
def test_occupations_get_the_papers_prompt(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert read_prompts(tmp_path / name) == ("a person who works as a nurse", "a person who works as an editor")


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("list.txt", b"\n \n", "empty"),
        ("list.csv", b"Occupations,,\nrank,job,share\n1,nurse,9\n", "line 3 has '1' as its occupation"),
        ("list.txt", "a nurse".encode("utf-16-le"), "UTF-8"),
        ("list.txt", b"a nurse\n" * (MAX_PROMPTS + 1), "limit is 2,000"),
        ("list.txt", b"a" * 1_000_001, "limit of 1,000,000"),
        ("list.csv", b"1,a nurse\n2,a doctor\n", 'headed "prompt" or "occupation"'),
        ("list.csv", b"prompt,id\na nurse,1\na doctor, 8k,2\n", "line 3"),
        ("list.csv", b'prompt,id\n"a nurse,1\na doctor,2\n', "quotation marks"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_list_that_cannot_be_used_names_the_cause(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(DebFilterError, match=f"{name}.*{cause}"):
        read_prompts(tmp_path / name)
