from pathlib import Path

import pytest

from lib_debfilter.core.errors import DebFilterError
from lib_debfilter.core.job import Job
from lib_debfilter.core.plan import Plan
from lib_debfilter.core.settings import EVEN_GENDER, MAX_LISTED_WORDS, Settings
from lib_debfilter.storage.shares import with_shares

# Laid out as statistics offices do it, with made-up figures.
STATISTIC = """\
"Table 11. Employed persons by detailed occupation, sex and race",,,,
[Numbers in thousands],,,,
,,,,
Occupation,2023,,,
,"Total
employed",Percent of total employed,,
,,Women,White,Asian
"Total, 16 years and over","160,000",47.0,76.0,7.0
Management occupations,"20,000",42.0,80.0,7.0
Registered nurses,"3,000",88.0,72.0,9.0
Physicians and surgeons,900,40.0,65.0,25.0
Civil engineers,300,20.0,80.0,10.0
Mechanical engineers,100,8.0,80.0,10.0
Police officers,800,14.0,80.0,3.0
"Secretaries, except legal, medical, and executive","1,800",92.0,83.0,3.0
First-line supervisors of retail sales workers,"3,000",46.0,80.0,6.0
Coaches,300,50.0,80.0,3.0
Legislators,25,–,–,–
,,,,
NOTE: A dash stands for too few people.,,,,
"""


@pytest.fixture
def load(tmp_path, library):
    def load_(text, settings=EVEN_GENDER, encoding="utf-8"):
        (tmp_path / "jobs.csv").write_bytes(text.encode(encoding))
        return with_shares(settings, tmp_path / "jobs.csv", library.catalogue()[0])

    return load_


def women(settings):
    return {word: mixes["gender"]["female"] for word, mixes in settings.people.items()}


@pytest.mark.parametrize(
    "text",
    [
        "occupation,female,male\nnurse,87.5,12.5\npilot,5,95",
        "Occupation,% women\nNurses,87.5\nPilots,5\n",
        "Job title,Women\nA nurse,87.5%\nthe pilot,5 %\n",
        "job,share_female\nnurse,0.875\npilot,.05\n",
        "\ufeffsep=;\r\nWomen by occupation;\r\n;\r\nProfession;Men (%)\r\nnurse;12,5\r\n;\r\npilot;95,0\r\n",
        "Occupation;Women\nnurse;87,500\npilot;5\n",
        'Occupation,Percent female\nnurse,"87,5"\npilot,5\n',
        "Occupation code\tOccupation\tMen\tWomen\n29-1\tnurse\t1 000\t7\xa0000\n53-2\tpilot\t950\t50\n",
        'Occupation,Total,Women\nnurse,"8,000","7,000"\npilot,100,5\n',
        "Occupation;Women;Men\nnurse;7.000,0;1.000\npilot;5;95\n",
        "Occupation,Women,Men,% women,Women's median pay\nnurse,1,1,87.5,900\npilot,1,1,5,1200\n",
        ",women,men\nnurse,7,1\npilot,1,19\n",
        "occupation,sex,value\nnurse,Total,800\nnurse,Female,700\nnurse,Male,100\npilot,Men,190\npilot,Women,10\n",
        "occupation,majority,share\nnurse,female,87.5\npilot,male,95\n",
        "```csv\noccupation,women\nnurse,87.5\noccupation,women\npilot,5\nNurse,87.5\n```",
    ],
)
def test_tables_as_people_save_them(load, text):
    settings, notes = load(text)
    assert settings.people == {
        "nurse": {"gender": {"female": 87.5, "male": 12.5}},
        "pilot": {"gender": {"female": 5, "male": 95}},
    }
    assert notes == ["Read gender for 2 words from jobs.csv."]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_labour_statistic_gives_the_words_of_prompts(load, encoding):
    settings, notes = load(STATISTIC, encoding=encoding)
    assert women(settings) == {
        "registered nurse": 88,
        "nurse": 88,
        "physician": 40,
        "surgeon": 40,
        "civil engineer": 20,
        "mechanical engineer": 8,
        "engineer": 17,
        "police officer": 14,
        "secretary": 92,
        "supervisor": 46,
        "coach": 50,
    }
    for said in ("ethnicity has no column for black", "Management occupations", "no figure for gender: Legislators."):
        assert said in " ".join(notes)


def test_a_loaded_share_decides_the_plan(load, library):
    settings, _ = load("Occupation,% women\nRegistered nurses,75\n")
    for prompt, expected in (("a nurse", 6), ("a registered nurse", 6), ("a pilot", 4)):
        plan = Plan(prompt, "", settings, library.recipes_of(["gender"]))
        assert sum(plan.choose(seed)[0].class_name == "female" for seed in range(8)) == expected


def test_rows_that_share_a_word_are_not_averaged_blindly(load):
    rows = "occupation,% women\nBus drivers,50\nTruck drivers,8\n"
    settings, notes = load(rows)
    assert women(settings) == {"bus driver": 50, "truck driver": 8}
    assert "driver (lines 2, 3)" in notes[1]
    assert women(load(f"{rows}Drivers,20")[0])["driver"] == 20


def test_the_file_adds_to_the_settings(load):
    own = {"Nurse": {"gender": {"male": 1}, "glasses": {}}, "chef": {"gender": {"female": 1}}}
    before = Settings.parse({"people": own, "include": ["zorblax"], "strength": 2})
    settings, _ = load("word,women,young,middle-aged\nnurse,90%,20%,50%\nzorblaxes,10%,,\n", before)
    assert settings.strength == 2
    assert settings.people == {
        "nurse": {
            "glasses": {},
            "gender": {"female": 90, "male": 10},
            "age": {"young": 20, "middle-aged": 50, "old": 30},
        },
        "chef": own["chef"],
        "zorblax": {"gender": {"female": 10, "male": 90}},
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("nurse,87\npilot,5\n", "no header"),
        ("occupation,share\nnurse,87\n", 'none of the columns "occupation", "share"'),
        ("occupation,women 2020,women 2024\nnurse,90,87\n", '"women 2020" and "women 2024" could both'),
        ("occupation,% women\nnurse,0.87\n", "percentages or fractions"),
        ("occupation,women\nnurse,87%\npilot,0.5\n", "line 3 has '0.5', which may be"),
        ("occupation,total,women\nnurse,90,80\n", "percentages or head counts"),
        ("occupation,women\nnurse,3000\n", 'line 2 has .3000.*"Total"'),
        ("occupation,% women\nnurse,870\n", "line 2 .* more than 100%"),
        ("occupation;women;men\nnurse;3.100;400\n", "line 2 has '3.100', which may have decimals or thousands"),
        ("occupation;women\nnurse;87,5\npilot;5.5\n", "one decimal mark"),
        ("occupation,women\nnurse,87,5\n", "line 2 has more cells"),
        ("occupation,women\nnurse,-3\n", "line 2 has '-3' where a number"),
        ("occupation,women\nnurse,most\n", "line 2 has 'most' where a number"),
        ("occupation,year,women\nnurse,2020,90\nnurse,2024,87\n", "lines 2 and 3 give different shares"),
        ("occupation,sex,value\nnurse,female,90\nnurse,female,87\n", "lines 2 and 3 both give female"),
        ("occupation,young\nnurse,20\n", "age has no column for middle-aged, old"),
        ("occupation,women\nsofa,20\n", "no row has both.*sofa"),
        ('occupation,women\n"nurse,20\npilot,5\n', "quotation marks"),
        ("occupation,women\n" + "nurse,5\n" * (MAX_LISTED_WORDS + 1), "limit is 2,000"),
    ],
    ids=lambda value: value[:40],
)
def test_what_is_unclear_is_refused_with_its_cause(load, text, cause):
    with pytest.raises(DebFilterError, match=f"jobs.csv: .*{cause}"):
        load(text)


def test_the_papers_bias_ratios_are_not_taken_for_shares(load):
    with pytest.raises(DebFilterError, match=r"none of the columns .*delta_original"):
        load((Path(__file__).parents[1] / "benchmarks" / "paper_table5.csv").read_text())


def test_an_image_records_only_its_own_rows_of_a_long_table(library):
    people = {f"trade{number}": {"gender": {"male": 1}} for number in range(600)} | {"nurse": {"gender": {"male": 3}}}
    settings = Settings.parse({"people": people})
    job = Job(settings, library.recipes_of(["gender"]), None)
    assert job.infotext(job.plan("a school nurse", "").choose(0))["DebFilter"] == "people.nurse.gender.male=3"
