import io

import pytest

import cuvee
from cuvee.data.io import decoding
from tests.support.reading import read_lines_with_warnings, read_text


@pytest.mark.parametrize("row_count", [40, 40_000])
@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", "город Москва Казань Самара Пермь"),
        ("cp1250", "miejscowość Łódź Gdańsk Białystok Częstochowa"),
        ("cp1250", "město Plzeň Třebíč Děčín Přerov"),
        ("cp1254", "şehir İstanbul Şanl\u0131urfa Eskişehir Muğla"),
        ("cp1253", "πόλη Αθήνα Πάτρα Ηράκλειο Λάρισα"),
        ("cp932", "都市 東京 大阪 さいたま 名古屋"),
        ("gbk", "城市 北京 上海 广州 重庆"),
        ("big5", "城市 台北 高雄 台中 新竹"),
        ("cp949", "도시 서울 부산 대구 인천"),
        ("cp1252", "ville Besançon Orléans Nîmes Sète"),
        ("cp1252", "Stadt Köln Gießen Würzburg Lübeck"),
        ("cp1252", "by Tromsø Ålesund Bærum Bodø"),
        ("cp1252", "item £5/kg Peña 20°C m² ½lb µg"),
        ("cp1252", "price_£ a b"),
    ],
)
def test_legacy_encoding_is_detected(encoding, words, row_count):
    column_name, *categories = words.split()
    values = (categories * row_count)[:row_count]
    lines = [f"{value},{index}" for index, value in enumerate(values)]

    table, messages = read_lines_with_warnings([f"{column_name},n", *lines], encoding)

    assert table[column_name].to_list() == values
    if "£" not in words:  # its byte is a Polish letter in cp1250, so a warning is acceptable
        assert ("the encoding option" in messages) == (encoding != "cp1252")


@pytest.mark.parametrize("ascii_row_count", [2, 400_000])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize("value", ["café", "Müller", "Peña", "Hélène", "São Paulo", "Tromsø", "only €5", "from £5"])
def test_single_western_value_is_decoded_at_any_offset(value, encoding, ascii_row_count):
    text = "name,n\n" + "Smith,12\n" * ascii_row_count + f"{value},1\n"
    table = cuvee.read_table(io.BytesIO(text.encode(encoding)))
    assert table["name"][-1] == value


def test_invalid_bytes_after_the_detection_limit_are_rejected(monkeypatch):
    monkeypatch.setattr(decoding, "_MAX_DETECTION_BYTES", 100)
    text = "name,n\n" + "Smith,12\n" * 50 + "café,1\n"
    assert read_text(text)["name"][-1] == "café"
    with pytest.raises(cuvee.CuveeError, match="the encoding option"):
        cuvee.read_table(io.BytesIO(text.encode("cp1252")))
