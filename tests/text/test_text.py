import gzip
import io
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors

from hvsarn.pipeline.errors import UserError
from hvsarn.pipeline.records import LabelNames
from hvsarn.pipeline.text import embed, vector_text
from hvsarn.pipeline.text.embed import embed_labels, embed_words

DATA = Path(__file__).parent / "data"
GLOVE = (
    b", 9.0 9.0\nthe 1.0 0.5\nApple 9.0 9.0\nat name@domain.com 9.0 9.0\n. . . 9.0 9.0\nParis 2.0 -1e-2\n"
    b"PARIS 9.0 9.0\nthe 9.0 9.0\n\xff 9.0 9.0\napple 3 0\n's 4.0 0.0\nat 5.0 0.0\n"
)


def zipped(*members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for number, member in enumerate(members):
            archive.writestr(zipfile.ZipInfo(f"{number}.txt"), member)
    return buffer.getvalue()


@pytest.fixture
def source(tmp_path):
    def save(content):
        (tmp_path / "vectors").write_bytes(content)
        return str(tmp_path / "vectors")

    return save


FORMS = {
    "text": GLOVE,
    "zip": zipped(GLOVE),
    "gzip": gzip.compress(GLOVE),
    "vec": b"12 2\n" + GLOVE.replace(b"\n", b" \n"),
    "windows": b"\xef\xbb\xbf" + GLOVE.replace(b"\n", b"\r\n") + b"\r\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_words(source, tmp_path, form):
    table = embed_words(source(FORMS[form]), ["the apple"], tmp_path)
    encoded = table.encode("The apple\u2019s at Paris, zzz!")
    np.testing.assert_allclose(table.vectors[encoded.rows], [[1, 0.5], [3, 0], [4, 0], [5, 0], [2, -0.01]])
    assert (len(table.words), encoded.unknown) == (5, ["zzz"])


def test_the_table_holds_frequent_words_and_the_datasets_own(source, tmp_path, monkeypatch):
    monkeypatch.setattr(embed, "FREQUENT_WORDS", 2)
    assert embed_words(source(GLOVE), ["at"], tmp_path).words == ("the", "apple", "at")


def test_a_file_is_parsed_once_until_it_changes(source, tmp_path, monkeypatch):
    parsed, parse = [], vector_text._parse
    monkeypatch.setattr(vector_text, "_parse", lambda *paths: parsed.append(parse(*paths)))
    path = source(GLOVE)
    embed_words(path, ["the"], tmp_path)
    embed_words(path, ["apple"], tmp_path)
    assert len(parsed) == 1
    source(GLOVE.replace(b"the 1.0", b"the 7.0"))
    os.utime(path, (0, 0))
    assert embed_words(path, ["the"], tmp_path).vectors[0, 0] == 7


def test_a_damaged_cache_is_named(source, tmp_path):
    path = source(GLOVE)
    embed_words(path, ["the"], tmp_path)
    os.truncate(next(tmp_path.rglob("matrix.f32")), 12)
    with pytest.raises(UserError, match=r"parsed/vectors-\w+ is damaged"):
        embed_words(path, ["the"], tmp_path)


BAD = {
    "cut row": (GLOVE[:-6], "truncated or damaged: line 12 has 1 numbers, not 2"),
    "cut word": (GLOVE + b"an", "line 13 has 0 numbers"),
    "long row": (GLOVE + b"an 1.0 2.0 3.0\n", "line 13 has 3 numbers"),
    "cut vec": (b"2519370 2\n" + GLOVE, "promises 2,519,370 rows, and 12 follow"),
    "cut zip": (zipped(GLOVE)[:-30], "truncated or damaged"),
    "altered zip": (zipped(GLOVE).replace(b"0.5", b"0.6"), "Bad CRC"),
    "cut gzip": (gzip.compress(GLOVE)[:-9], "truncated or damaged"),
    "two files": (zipped(GLOVE, GLOVE), "holds 2 files"),
    "nan": (GLOVE.replace(b"3 0", b"3 nan"), "line 10 has a value that is not a finite number"),
    "letters": (GLOVE.replace(b"3 0", b"3 x"), "line 10 has a value that is not a finite number"),
    "empty": (b"", "does not start with a word and its numbers"),
    "pointer": (b"version https://git-lfs\n", "does not start with a word and its numbers"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_damaged_file_stops_and_stores_nothing(source, tmp_path, case):
    content, message = BAD[case]
    with pytest.raises(UserError, match=message):
        embed_words(source(content), ["the"], tmp_path / "downloads")
    assert not [path for path in tmp_path.glob("downloads/parsed/*/*") if path.name != ".lock"]


def test_a_published_file_cut_at_the_end_of_a_row_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "glove.840B.300d.txt"
    path.write_bytes(GLOVE)
    with pytest.raises(UserError, match="has 2,196,017 rows, and this has 12"):
        embed_words(str(path), ["the"], tmp_path)
    monkeypatch.setitem(vector_text.PUBLISHED_ROWS, "840B", 12)
    assert embed_words(str(path), ["the"], tmp_path).words[0] == "the"


def test_names_average_their_words_then_their_aliases(source, tmp_path, caplog):
    path = source(b"stop 2.0 0.0\nsign 4.0 0.0\nhalt 0.0 8.0\n")
    table = embed_labels(path, LabelNames(("Stop-sign,stopsign,halt", "zzz"), ("red sign",)), [], tmp_path)
    assert table.objects.tolist() == [[1.5, 4], [0, 0]]
    assert table.attributes.tolist() == [[4, 0]]
    assert "no vector for 1 of 3 label names" in caplog.text


def test_vectors_without_any_of_the_words_are_refused(source, tmp_path):
    with pytest.raises(UserError, match=r"vectors\.glove"):
        embed_words(source(GLOVE), ["une pomme"], tmp_path)
    with pytest.raises(UserError, match=r"vectors\.fasttext"):
        embed_labels(source(GLOVE), LabelNames(("pomme",), ()), [], tmp_path)


def test_real_glove_rows_equal_gensims(tmp_path):
    path = DATA / "glove.42B.300d.txt.gz"
    table = embed_words(str(path), ["a person opens the door"], tmp_path)
    reference = KeyedVectors.load_word2vec_format(str(path), no_header=True)
    assert len(table.words) > 35
    np.testing.assert_array_equal(table.vectors, reference[table.words])


def test_the_published_name_reads_the_official_zip(tmp_path):
    (tmp_path / "glove.840B.300d.zip").symlink_to(DATA / "glove.840B.300d.zip")
    table = embed_words("glove.840B.300d", ["the"], tmp_path)
    np.testing.assert_allclose(table.vectors[table.encode("The").rows[0], :2], [0.27204, -0.06203])
