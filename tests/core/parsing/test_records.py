import json

import pytest

from flow_assets.core.parsing.json_records import json_records
from flow_assets.core.parsing.limits import BadDocument, DocumentLimits
from loader.errors import ProjectError
from loader.field_types import STRING, Column, FieldType
from loader.quantities import Size
from tests.core.parsing.packing import station, values

INT = FieldType("int")


def declaring(encoding, name="Añasco"):
    return f'<?xml version="1.0" encoding="{encoding}"?>{station(name)}'


def struct(**members):
    return FieldType("struct", members=tuple(Column(*member) for member in members.items()))


@pytest.mark.parametrize(
    ("content", "option", "name"),
    [
        (declaring("ISO-8859-1").encode("latin-1"), "UTF-8", "Añasco"),
        (declaring("Shift_JIS", "東京").encode("shift_jis"), None, "東京"),
        (declaring("ISO-8859-1").encode("utf-8-sig"), "cp1252", "Añasco"),
        (declaring("UTF-8").encode("utf-16"), None, "Añasco"),
        (declaring("UTF-16").encode("utf-16-be"), "UTF-16BE", "Añasco"),
        (declaring("UTF-16").encode(), None, "Añasco"),
        (("\r\n" + declaring("latin1")).encode("latin-1"), None, "Añasco"),
        (station("5 €").encode("cp1252"), "windows-1252", "5 €"),
        (station("Añasco").encode(), None, "Añasco"),
    ],
)
def test_the_mark_decides_then_the_declaration_then_the_option(content, option, name):
    assert values(content, encoding=option) == [{"id": name}]


def test_json_has_an_encoding_too():
    text = '{"id": "Añasco"}'
    for content, option in [(text.encode("utf-16"), None), (text.encode("utf-8-sig"), None), (text.encode("l1"), "l1")]:
        assert values(content, format="json", encoding=option) == [{"id": "Añasco"}]


def test_an_unknown_encoding_option_is_the_projects_mistake():
    with pytest.raises(ProjectError, match="the encoding 'utf-9' is unknown"):
        values(station("A"), encoding="utf-9")


LAUGHS = "".join(f'<!ENTITY e{level} "{f"&e{level - 1};" * 10}">' for level in range(1, 10))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (declaring("UTF-8", "Москва").encode("cp1251"), "UTF-8: it has the byte 0xCC; correct its XML declaration"),
        (declaring("zlib"), "encoding zlib: no encoding of that name is known"),
        (f'<!DOCTYPE obs [<!ENTITY e0 "ha">{LAUGHS}]>{station("&e9;")}', "the entity 'e0'"),
        (f'<!DOCTYPE obs SYSTEM "obs.dtd">{station("a&nbsp;b")}', "the entity 'nbsp'"),
        ('<!DOCTYPE obs SYSTEM "obs.dtd"><obs id="a&nbsp;b"/>', "the entity 'nbsp'"),
        (station("R&D"), "not well-formed XML"),
        (station("<a>" * 200 + "</a>" * 200), "nested more than 100"),
        (station("x" * 5000), "longer than 4,000 characters"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_document_says_why(content, reason):
    [why] = values(content, limits={"record_size": Size(4000)})
    assert reason in why


def test_nothing_outside_the_document_is_opened(tmp_path):
    (tmp_path / "private").write_text("hush")
    (tmp_path / "obs.dtd").write_text('<!ATTLIST obs id CDATA "hush">')
    entity = f'<!DOCTYPE obs [<!ENTITY x SYSTEM "{tmp_path.as_uri()}/private">]>{station("&x;")}'
    assert values(entity) == ["it has the entity 'x', and entities are not expanded"]
    assert values(f'<!DOCTYPE obs SYSTEM "{tmp_path.as_uri()}/obs.dtd"><obs/>', attributePrefix="") == [{}]


@pytest.mark.parametrize(
    ("inside", "wanted", "options", "found"),
    [
        ("<v> a &amp; <![CDATA[<b>]]>&#233;<!-- c --> </v>", STRING, {}, "a & <b>é"),
        ("<v> a </v>", STRING, {"ignoreSurroundingSpaces": "false"}, " a "),
        ("<v/>", STRING, {}, ""),
        ("<v/>", INT, {}, None),
        ("<v>NA</v>", INT, {"nullValue": "NA"}, None),
        ("<V unit='m'>+007</V>", INT, {}, 7),
        ("<v>1</v><V>2</V>", INT, {}, 1),
        ("<v>-.5e1</v>", FieldType("double"), {}, -5),
        ("<v>1,5</v>", FieldType("double"), {}, 1.5),
        ("<v>0</v>", FieldType("boolean"), {}, False),
        ("<v>a<b>c</b></v>", STRING, {}, "a<b>c</b>"),
        ("<v>1</v>", FieldType.array(INT), {}, [1]),
        ("<v>1</v><w/><v>2</v>", FieldType.array(INT), {}, [1, 2]),
        ("<v unit='m'>3</v>", struct(_unit=STRING, _VALUE=INT), {}, {"_unit": "m", "_VALUE": 3}),
        ("<v u='m'>3</v>", struct(u=STRING, n=INT), {"attributePrefix": "", "valueTag": "n"}, {"u": "m", "n": 3}),
        ("<v u='m'><a>1</a></v>", FieldType.map(STRING, INT), {"excludeAttribute": "true"}, {"a": 1}),
        ("<x:v xmlns:x='urn:x'>1</x:v>", INT, {"ignoreNamespace": "true"}, 1),
        ("<v><obs>1</obs></v>", struct(obs=INT), {}, {"obs": 1}),
    ],
)
def test_an_element_is_fitted_to_its_column(inside, wanted, options, found):
    document = f"<a><b><obs>{inside}</obs></b></a>"
    assert values(document, columns=[Column("v", wanted)], **options) == [{"v": found}]


@pytest.mark.parametrize(
    ("inside", "wanted", "reason"),
    [
        ("<v>1,5,0</v>", FieldType("double"), "'v' is '1,5,0', which is no double"),
        ("<v>1,5,0</v>", FieldType("decimal", (5, 2)), "'v' is '1,5,0', which is no decimal"),
        ("<v>1e39</v>", FieldType("float"), "'v' is '1e39', which is no float"),
        ("<v>1.5</v>", INT, "'v' is '1.5', which is no int"),
        ("<v>128</v>", FieldType("tinyint"), "'v' is '128', which is no tinyint"),
        ("<v>2</v>", FieldType("boolean"), "'v' is '2', which is no boolean"),
        ("<v>a</v><v>b</v>", STRING, "'v' occurs 2 times, and is no array"),
        ("<v>a</v>", struct(n=INT), "'v' is 'a', which is no struct"),
        ("<v><n>1x</n></v>", FieldType.array(struct(n=INT)), "'v.n' is '1x', which is no int"),
    ],
)
def test_a_misfit_rejects_its_row_alone(inside, wanted, reason):
    assert values(f"<all><obs>{inside}</obs><obs/></all>", columns=[Column("v", wanted)]) == [reason, {}]


RECORDS = [{"a": 'x"]}\\', "b": [-1.5e10, None, True]}, {"é": {}}, {}]


@pytest.mark.parametrize("size", [1, 3, 1000])
@pytest.mark.parametrize(
    "text", [json.dumps(RECORDS, indent=2), "\r\n".join(map(json.dumps, RECORDS)), "[]" + json.dumps(RECORDS)]
)
def test_json_is_split_wherever_its_chunks_end(text, size):
    chunks = (text[at : at + size] for at in range(0, len(text), size))
    assert [json.loads(record) for _, record in json_records(chunks, DocumentLimits())] == RECORDS


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('[{"a": 1},\n{"a": 2}', "Expecting ',' or ']' in line 2"),
        ('{"a": 1}\n\n{"a": "x', "Unterminated string in line 3"),
        ("[{},]", "Expecting value in line 1"),
        (" \n", "it is empty"),
        ("[" * 5000, "nested too deeply"),
        ('{"a": "' + "x" * 9000 + '"}', "longer than 8,000"),
    ],
    ids=range(6),
)
def test_broken_json_says_where(text, reason):
    with pytest.raises(BadDocument, match=reason):
        list(json_records(iter(text), DocumentLimits(record_size=Size(8000))))
