from device.ids import loose, patient_key, patient_keys, sharing_a_patient, spellings

KEYS = {
    " 007.0": "7",
    "TCGA.ZX.A001-01Z": "tcgazxa001",
    "tcgazxa00101a": "tcgazxa001",
    "C3L-00042-21": "c3l00042",
    "S24/1234 A1": "s24-1234",
    "P1--11": "p1-11",
    "P11–1": "p11-1",
    "two\n0 lines": "two0lines",
    "--": "--",
    "": "",
    "_é1_": "é1",
}


def test_an_id_has_the_same_key_alone_and_among_others():
    assert patient_keys(list(KEYS)) == [patient_key(name) for name in KEYS] == list(KEYS.values())
    assert patient_keys([]) == []


def test_a_line_break_within_an_id_is_kept():
    assert loose(" A\n01 ") == "a\n01"


def test_patients_in_common_and_the_spellings_of_format_1():
    assert sharing_a_patient(["s24-1234-A1", "S24-1235", "07"], ["S24/1234 B2", "7.0"]) == ["s24-1234-A1", "07"]
    assert spellings(["A_1", "007"]) == [{"a1", "a-1", "a.1", "a_1"}, {"7"}]
