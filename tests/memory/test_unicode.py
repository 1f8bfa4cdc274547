"""Names and values in any script."""

import unicodedata

import pytest

from beliefkit.common.unicode import normalize_unicode


@pytest.mark.parametrize("name", ["Zoë Müller", "한글", "Ångström/π"])
def test_nfc_and_nfd_names_are_equal(store, write_table, name):
    composed, decomposed = (unicodedata.normalize(form, name) for form in ("NFC", "NFD"))
    store.namespace(decomposed).write(decomposed, decomposed, decomposed, source=decomposed)
    store = store.namespace(composed)
    assert store.write(composed, composed, composed, source=composed).action == "confirmed"
    store.import_claims(
        write_table(f"entity,key,value,source\n{decomposed},{decomposed},{decomposed},{decomposed}\n")
    )
    assert [record.source for record in store.trust()] == [composed]
    assert [(belief.entity, belief.key) for belief in store.read_all(decomposed)] == [(composed, composed)]
    assert len(store.search(decomposed, entity=decomposed)) == len(store.history(decomposed, decomposed)) == 1
    assert store.forget(decomposed, decomposed).facts == 1


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_chinese_and_emoji_are_stored_searched_and_exported_intact(make_store, write_table, format):
    store, copy, family_emoji = make_store(), make_store(), "👨‍👩‍👧‍👦"
    claim = {"entity": "人物/李雷", "key": "爱好🍵", "value": f"喜欢喝绿茶 {family_emoji} 𠮷"}
    store.write(**claim, source="韩梅梅🇨🇳", summary="他每天喝茶", metadata={"来源": "💬"})
    export_text = store.export(claims=True, format=format)
    assert claim["value"] in export_text
    copy.import_claims(write_table(export_text))
    assert copy.read_all("人物/李雷") == store.read_all("人物/李雷")
    for query in ("绿茶", family_emoji, "𠮷", "李雷", "🍵", "每天"):
        assert [hit.value for hit in copy.search(query)] == [claim["value"]]


@pytest.mark.parametrize("marks", ["\u0301\u0323", "\U0001d165\U0001d167"])
def test_long_combining_mark_run_is_split_in_any_plane(marks):
    assert normalize_unicode("NFC", "a" + marks * 300).count("\u034f") == 19
    assert normalize_unicode("NFC", "𠮷😀" * 300) == "𠮷😀" * 300
