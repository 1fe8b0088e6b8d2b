"""Search in languages other than English, in one home that mixes them."""

from datetime import date, datetime

import pytest

from lorebook.base.times import start_of
from lorebook.search.analysis import analyse, spaced_terms
from lorebook.search.query import Query

from support.helpers import found, load, on_a_terminal, said
from support.sessions import work
from support.systems import RECALLS_WITH_NO_WORKER

# A message, and look-ups that have its words only in another form.
FORMS = {
    "Мы запускаем миграцию по пятницам без ошибок": ["миграция", "пятница", "ошибка"],
    "Ещё один отчёт для поставщиков": ["отчет", "поставщик"],
    "Die Rechnungen für die Häuser sind noch offen": ["Rechnung", "Haus", "Wann ist die Rechnung gekommen?"],
    "Las facturas del proveedor están pagadas": ["pagado", "proveedores", "¿Quién pagó la factura?"],
    "Nous avons corrigé les journaux du serveur": ["corriger", "journal"],
    "Nós não encontramos as configurações": ["encontrar", "configuração"],
    "Abbiamo perso le bollette della luce": ["bolletta"],
    "We hebben de boeken niet gelezen": ["boek"],
    "İstanbul için ılık bir günde kitapları aldık": ["istanbul", "ILIK", "kitap"],
    "Οι λογαριασμοί πληρώθηκαν": ["λογαριασμός"],
    "يَدْفَعُ المُوَرِّدُ لِلْأَرْشِيـــفِ": ['"المورد"', "ارشيف"],
    "הַמַּחְסָן סָגוּר": ["המחסן", '"סגור"'],
}


@pytest.fixture
def mixed(book):
    load(book, *(said(text, session=f"s{number}") for number, text in enumerate([*FORMS, "The red house is ours"])))
    return book


@pytest.mark.parametrize("is_indexed", [False, True])
def test_a_word_is_found_in_any_of_its_forms(mixed, is_indexed):
    if is_indexed:
        mixed.index()
    wanted = {query: [text] for text, queries in FORMS.items() for query in queries}
    assert {query: found(mixed, query)[:1] for query in wanted} == wanted


def test_another_languages_stem_meets_no_english_word(mixed):
    assert found(mixed, "redis") == []


@pytest.mark.parametrize(
    "text", ["We die on that hill, as the war is over", "del x[0]  # os, de, la", "Zoë's café is open"]
)
def test_english_and_code_get_no_other_stems(text):
    assert spaced_terms(text).split() == analyse(text)


NOW = datetime(2026, 3, 18, 12)  # A Wednesday.
TIMES = {
    (
        date(2026, 3, 17),
        date(2026, 3, 18),
    ): "昨天的会议 / 昨日の会議 / 어제 회의 / вчера / gestern / ayer / hier / ontem",
    (date(2026, 3, 9), date(2026, 3, 16)): "上周 / 先週の会議 / 지난주 / на прошлой неделе / неделю назад / "
    "in der letzten Woche / qué pasó la semana pasada / que faire la semaine dernière / o que fiz na semana passada",
    (date(2026, 3, 15), date(2026, 3, 16)): "三天前 / 3日前の件 / 3일 전 / три дня назад / das war vor drei Tagen / "
    "hace 3 días / que faire il y a trois jours / há três dias",
    (date(2025, 5, 8), date(2025, 5, 9)): "2025年5月8日 / 2025년 5월 8일 / 8 мая 2025 / der 8. Mai 2025 / "
    "qué pasó el 8 de mayo de 2025 / que faire le 8 mai 2025 / o que foi em 8 de maio de 2025",
    (date(2026, 2, 1), date(2026, 3, 1)): "二月的账单 / 2月の請求 / 2월에 / в феврале / die Rechnung im Februar",
    (date(2026, 3, 16), date(2026, 3, 17)): "周一 / 月曜日の件 / 월요일에 / в понедельник / das war am Montag",
}


@pytest.mark.parametrize(("days", "texts"), TIMES.items())
def test_a_named_time_is_understood(days, texts):
    periods = {text: Query(text, now=NOW).periods[:1] for text in texts.split(" / ")}
    assert periods == {text: [tuple(map(start_of, days))] for text in periods}


def test_german_hier_is_not_yesterday():
    assert Query("Die Rechnung ist hier", now=NOW).periods == []


QUESTIONS = (
    *("为什么换了数据库", "なぜデータベースを変えたの", "데이터베이스를 왜 바꿨지", "Почему мы сменили базу"),
    *("Warum haben wir die Datenbank gewechselt", "Por qué cambiamos la base", "Pourquoi avons-nous changé de base"),
    "Por que não trocamos o banco",
)


def test_a_question_needs_no_question_mark():
    assert [text for text in QUESTIONS if not Query(text).is_asked] == []
    assert not any(Query(text).is_question for text in ("数据库迁移", "データベース", "миграция базы", "Datenbank"))


@pytest.mark.parametrize(
    "question", ["我3月1日做了什么", "Что мы делали 1 марта?", "Was haben wir am 1. März gemacht?"]
)
def test_a_question_about_a_time_is_answered_with_sessions(book, question):
    work(book, ("Move the queue to Postgres", "It is moved."))
    assert [session.id for session in book.search(question).sessions] == ["s1"]


@RECALLS_WITH_NO_WORKER
def test_a_question_in_chinese_is_recalled_before_a_prompt_and_another_is_not(cli, book):
    work(book, ("库存为什么会超卖？", "超卖是因为扣库存没有加锁，已经改成用数据库行锁。"))
    work(book, ("首页加载很慢", "图片太大，已经压缩。"), session="s2")

    def recalled(prompt):
        return cli.hook("claude", "UserPromptSubmit", prompt=prompt, session=prompt)

    assert "行锁" in recalled("之前库存超卖是怎么改的")
    assert recalled("月球离地球有多远？") == ""


@pytest.mark.parametrize(("text", "is_suggested"), [("Мы запускаем миграцию", True), ("We run the migration", False)])
def test_a_model_for_other_languages_is_suggested(cli, semantic, book, text, is_suggested):
    load(book, said(*(f"{text} {number}" for number in range(40))))
    assert ("configure multilingual" in cli("doctor", status=None).stdout) == is_suggested
    screen = on_a_terminal("init", "--persona", "default", typed="n\n" * is_suggested)
    assert ("Download that model (120 MB)?" in screen) == is_suggested


@pytest.mark.parametrize(
    "text", ["ci failure", "az login", "mit license", "Los Angeles office", "Mayo clinic", "Ben review"]
)
def test_one_small_word_does_not_make_a_look_up_foreign(text):
    query = Query(text)
    assert (query.language, query.terms, query.periods) == (None, analyse(text), [])


@pytest.mark.parametrize("text", ["过时 API", "지도 API", "りんご 注文"])
def test_a_word_of_common_characters_is_looked_up_whole(text):
    assert (Query(text).terms, Query(text).is_question) == (analyse(text), False)


def test_an_ordinary_word_is_no_date():
    words = (
        "每周一次 / 线上周期任务 / 当前天数 / 统一月度报表 / 지난 주문 / 3일 전체 로그 / среду разработки / Fehler hier"
    )
    vague = "несколько дней назад / двадцать два дня назад / 열두 달 전 / 下周一"
    assert [text for text in f"{words} / {vague}".split(" / ") if Query(text, now=NOW).periods] == []


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("十二天前", (3, 6)),
        ("二十天前", (2, 26)),
        ("上周一", (3, 9)),
        ("上上周", (3, 2)),
        ("昨天那个 out of memory 是怎么修的", (3, 17)),
    ],
)
def test_a_compound_time_is_read_whole(text, first):
    assert Query(text, now=NOW).periods[0][0] == start_of(date(2026, *first))


@pytest.mark.parametrize(
    "prompt", ["Запусти тесты и сделай коммит и запушь", "Тесты все прошли?", "还有其他问题吗", "这个问题修复了吗"]
)
def test_a_routine_prompt_recalls_nothing(cli, book, prompt):
    work(book, (prompt, f"{prompt} OK."))
    assert cli.hook("claude", "UserPromptSubmit", prompt=prompt, session="now") == ""


def test_a_bare_time_is_understood_and_a_topic_that_begins_like_a_routine_word_stays():
    assert [text for text in ("letzte Woche", "vor 3 Tagen", "el mes pasado") if not Query(text).periods] == []
    assert [len(Query(text).topic) for text in ("что с прошивкой", "Was ist mit der Allergie und dem Testament")] == [
        1,
        2,
    ]
