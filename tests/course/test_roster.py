"""Class lists as people and platforms save them, and the gradebooks that go back."""

import csv
import io

import pytest

from xfkit import InputError
from xfkit.course.intake.owners import find, owners
from xfkit.course.intake.roster import read_roster
from xfkit.course.marks.platforms import for_platform


@pytest.fixture
def read(tmp_path):
    def saved(text, encoding="utf-8", named=None):
        (tmp_path / "class.csv").write_bytes(text.encode(encoding))
        return read_roster(tmp_path / "class.csv", named)

    return saved


@pytest.mark.parametrize(
    "text",
    [
        "Zoë Lee\n王伟\n",
        "Lee, Zoë\n王伟\nTotal: 2\n",
        "No.,Name,Surname\n54,Zoë,Lee\n55,王,伟\n",
        "name\r\nZoë Lee\r\n\r\n王伟\r\n",
        'Name,ID\r\n"Zoë\r\nLee",1\r\n王伟,2\r\n王伟,2\r\n',
        'Student,ID,Section\n" Points Possible",,\n"Lee, Zoë",7,A\n王伟,8,A\n"Student, Test",9,A',
        "My class;;\nLast name;First name;Email address\nLee;Zoë;zl@example.org\n王;伟;\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_roster_as_people_save_it(read, text, encoding):
    zoe, wei = people = owners([], read(text, encoding).students)
    assert find(people, "leezoe") == find(people, "ZOË LEE") == [zoe]
    assert find(people, "王伟") == [wei] and find(people, "Lee") == []


@pytest.mark.parametrize(
    "text",
    [
        "No.,Name,Student ID\n1,Ada,100231\n2,Bo,100232\n",
        "Nr;Name;Student No.\n7;Ada;100231\n3;Bo;100232\n",
        "No.,Name,Username\n1,Ada,100231\n2,Bo,100232\n",
        "Email,Name,ID\nada@example.org,Ada,100231.0\nbo@example.org,Bo,100232.0\n",
        "Present,Name,ID\n*,Ada,100231\n-,Bo,100232\n",
        "ID,Name,Student ID\n1,Ada,100231\n2,Bo,100232\n",
        "S/N,Name,Matric No\n1,Ada,100231\n2,Bo,100232\n,Mean,\nMedian,,\n,Sum,2\n",
        "Number,Name\n100231,Ada\n100232,Bo\n",
        "Name,ID\nAda,100231\nBo,100232\nTotal,2\n",
        "Name,ID,Mark\nAda,100231,3\nBo,100232,4\n,,\nClass average,,3.5\nTotal students: 2,,\n",
        "ID,Name\n100231,Ada\n100232,Bo\nTOTAL,2\n",
        "OrgDefinedId,First Name,End-of-Line Indicator\n#100231,Ada,#\n#100232,Bo,#\n",
    ],
)
def test_only_students_and_their_own_ids(read, text):
    found = [(each.name, each.numbers[0]) for each in read(text).students]
    assert found == [("Ada", "100231"), ("Bo", "100232")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('Name,ID\nAda,1\n"Bo,2\nCy,3\n', "line 3: a quote"),
        ('My class\n\nName,ID\n"Ada,1\n"Chen, Bo",2\n', "line 4: a quote"),
        ('Name,ID\nAda,1\n"Bo,2\nCy",3\n', "line 3: a quote"),
        ("Name,ID\nBo,100230\nLovelace, Ada,100231\n", "line 3: it has 3 cells"),
        ("Name,ID,Note\nBo,100230,\nLovelace, Ada,100231,\n", "line 3: it has 4 cells"),
        ("Name,ID,Note\nBo,100230\nLovelace, Ada,100231\n", "line 3: 'Ada' is unlike"),
        ("Name,ID\nAda,7\nBo,7\n", "line 3: Bo has the same ID as Ada"),
        ("a;b;c\n1;2;3\n", 'line 1: .* the heading "name" or "id"'),
        ("Ada Lovelace,100231\n", 'line 1: .* the heading "name" or "id"'),
        ("Name,ID\n", "has no students"),
    ],
)
def test_an_unclear_roster_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_surname_is_not_taken_for_a_row_of_totals(read):
    roster = read("Last name,First name\nSum,Ada\nCount,Bo\nTotal,2\n")
    assert [each.name for each in roster.students] == ["Ada Sum", "Bo Count"]


def test_a_roster_that_cannot_be_decoded_is_named(read):
    with pytest.raises(InputError, match=r"class\.csv"):
        read("Name\nZoë Lee\n", "latin-1", named="ascii")


CANVAS = """Student,ID,SIS User ID,SIS Login ID,Section,Lab 1 (501),{} (502),Current Score
,,,,,Manual Posting,,
    Points Possible,,,,,20.00,{},(read only)
"Lee, Ann",4824,0123,alee,Tuesday,11.00,,55
"Chen, Bo",4825,0124,bchen,Tuesday,12.00,9.00,60
"""
CANVAS_HEADINGS = ["Student", "ID", "SIS User ID", "SIS Login ID", "Section"]
CANVAS_ANN = ["Lee, Ann", "4824", "0123", "alee", "Tuesday"]


@pytest.mark.parametrize(
    ("gradebook", "wanted"),
    [
        (
            CANVAS.format("Lab 2", "100.00"),
            [
                [*CANVAS_HEADINGS, "Lab 2 (502)"],
                ["Points Possible", "", "", "", "", "100"],
                [*CANVAS_ANN, "92.5"],
            ],
        ),
        (
            CANVAS.format("Lab 2 quiz", "5.00"),
            [
                [*CANVAS_HEADINGS, "lab2"],
                ["Points Possible", "", "", "", "", "20"],
                [*CANVAS_ANN, "18.5"],
            ],
        ),
        (
            '"Last Name"\t"First Name"\t"Username"\t"Lab 2 [Total Pts: 10 Score] |77"\n'
            '"Lee"\t"Ann"\t"alee"\t""\n"Chen"\t"Bo"\t"bchen"\t"4"\n',
            [["Username", "Lab 2 [Total Pts: 10 Score] |77"], ["alee", "9.25"]],
        ),
        (
            "OrgDefinedId,Username,Last Name,First Name,End-of-Line Indicator\n"
            "#0123,#alee,Lee,Ann,#\n#0124,#bchen,Chen,Bo,#\n",
            [
                ["OrgDefinedId", "Username", "lab2 Points Grade", "End-of-Line Indicator"],
                ["#0123", "#alee", "18.5", "#"],
            ],
        ),
        (
            "Identifier,Full name,Status,Grade,Maximum Grade,Last modified (grade)\n"
            "Participant 77,=Ann,Submitted,,40.00,-\n",
            [
                ["Identifier", "Full name", "Maximum Grade", "Last modified (grade)", "Grade"],
                ["Participant 77", "'=Ann", "40.00", "-", "37"],
            ],
        ),
        (
            '"First name","Last name","Email address","Assignment: Lab 2 (Real)",'
            '"Last downloaded from this course"\nAnn,Lee,ann@example.org,-,1772000000\n',
            [["Email address", "Assignment: Lab 2 (Real)"], ["ann@example.org", "18.5"]],
        ),
        ("Name,ID\nAnn Lee,1\n", None),
    ],
    ids=["Canvas", "new column", "Blackboard", "Brightspace", "worksheet", "Moodle", "no platform"],
)
def test_a_platform_gets_its_own_columns_back_and_no_other_marks(read, gradebook, wanted):
    roster = read(gradebook)
    upload = for_platform(roster, "lab2", {roster.students[0]: 18.5}, 20)
    assert (upload and list(csv.reader(io.StringIO(upload.decode())))) == wanted
