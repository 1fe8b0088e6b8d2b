"""Putting a query's dates, and its words of asking and recalling, into English, in which the rest of search reads them.

The libraries for dates in many languages take longer to load than a hook may run.
"""

import re
import unicodedata
from typing import NamedTuple

_UNITS = ("day", "week", "month", "year")
_MONTHS = "January February March April May June July August September October November December".split()
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()


class _Phrases(NamedTuple):
    """Patterns. Those in a list are parted by spaces. `{}` stands for a unit or a weekday, and `{n}` for a number."""

    days: str
    """The day before yesterday, yesterday and today."""
    units: str
    last: str
    this: str
    ago: str
    numbers: str
    weekdays: str
    months: str
    """Empty where months are numbered."""
    asks: str
    past: str


_CHINESE = _Phrases(
    days="(?<![当之目以提])前天(?![数气])|一昨日|おととい 昨天|昨日|昨晚|きのう (?<!如)今天|今日|今朝|きょう",
    units="天|日 周(?!期)|週間?|星期|礼拜 [かヶカ]?月 年",
    last="(?<![上线过])(?:上一?[个個]?|先|去|昨)(?:の)?{}",
    this="(?:[这這][个個]?|(?<![脚版文基成日])本|今){}",
    ago="{n}[个個]?{}[之以]?前",
    numbers="",
    weekdays=" ".join(
        f"(?<![每一上下个個])(?:周|週|星期|礼拜){number}(?![次些])|{name}曜日?"
        for number, name in zip([*"一二三四五六", "[日天]"], "月火水木金土日", strict=True)
    ),
    months="",
    asks=r"什[么麼]|怎[么麼样樣]|[为為]何|如何|哪|[几幾]|多少|[谁誰吗嗎呢]|なぜ|なんで|どう|どこ|どれ|どの|いつ|だれ|何|(?:か|っけ)\W*$",
    past="之前|以前|上次|当时|當時|后来|[记記]得|来着|前回|ました|でした|っけ|[たっ]た",
)
_BY_LANGUAGE = {
    "chinese": _CHINESE,
    "japanese": _CHINESE,
    "korean": _Phrases(
        days="그저께|그제 어제 오늘",
        units="일 주일?(?![문소석제요]) 달|개월 해|년",
        last="(?:지난|저번|작) ?{}",
        this="(?:이번|올|금) ?{}",
        ago="(?<![가-힣]){n} ?{} ?전(?![체송화환])",
        numbers="한|일 두 세 네 다섯 여섯 일곱 여덟 아홉 열",
        weekdays=" ".join(f"{day}요일" for day in "월화수목금토일"),
        months="",
        asks=r"왜|뭐|무엇|무슨|어떻게|어떤|언제|어디|누[가구]|얼마|몇|(?:나요|까요?|니까|더라)\W*$",
        past="[했었았였]|지난번|저번|예전|기억",
    ),
    "russian": _Phrases(
        days="позавчера вчера сегодня",
        units=r"день|дн(?:я|ей) недел\w+ месяц\w* год\w*|лет",
        last=r"прошл\w+ {}",
        this=r"эт\w+ {}",
        ago=r"(?<!дцать ){n}\s?{} назад",
        numbers=r"од(?:ин|ну)|(?=(?:день|неделю|месяц|год)\b) "  # "One" may go unsaid.
        "дв[ае] три четыре пять шесть семь восемь девять десять",
        weekdays=" ".join(
            rf"во?\s{day}" for day in "понедельник вторник среду четверг пятницу субботу воскресенье".split()
        ),
        months=r"январ[ьяе] феврал[ьяе] март[ае]? апрел[ьяе] ма[йяе] июн[ьяе] июл[ьяе] август[ае]? сентябр[ьяе] "
        r"октябр[ьяе] ноябр[ьяе] декабр[ьяе]",
        asks=r"^\W*(?:почему|зачем|что|как\w{0,3}|где|когда|кто|сколько|напомни)",
        past=r"раньше|был[аио]?|помнишь|напомни|(?:мы|я) (?:\w+ )?\w+л[аи]?",
    ),
    "german": _Phrases(
        days="vorgestern gestern heute",
        units="tag(?:en?)? wochen? monat(?:en?|s)? jahr(?:en?|es)?",
        last=r"(?:letzt|vorig|vergangen)\w+ {}",
        this=r"dies\w+ {}",
        ago="vor {n} {}",
        numbers="eine[mr] zwei drei vier fünf sechs sieben acht neun zehn",
        weekdays="montag dienstag mittwoch donnerstag freitag samstag sonntag",
        months="januar februar märz april mai juni juli august september oktober november dezember",
        asks=r"^\W*(?:warum|wieso|weshalb|was|wie|wo\w{0,5}|wann|wer|welche[mnrs]?)",
        past=r"waren?|war|hatten?|wurden?|damals|letztes mal|erinner\w+|haben wir|habe ich",
    ),
    "spanish": _Phrases(
        days="anteayer ayer hoy",
        units="días? semanas? mes(?:es)? años?",
        last="{} pasad[oa]",
        this="est[ae] {}",
        ago="hace {n} {}",
        numbers="una? dos tres cuatro cinco seis siete ocho nueve diez",
        weekdays="lunes martes miércoles jueves viernes sábado domingo",
        months="enero febrero marzo abril mayo junio julio agosto sep?tiembre octubre noviembre diciembre",
        asks=r"qué|quién|cuál|cuándo|cuánt[oa]s?|dónde|cómo",
        past=r"antes|fue|era|hice|recuerd\w+|última vez|\w{3,}(?:ó|imos|aron)",
    ),
    "french": _Phrases(
        days="avant-hier hier aujourd['’]hui",
        units="jours? semaines? mois an(?:née)?s?",
        last="{} (?:derni[eè]re?|passée?)",
        this="ce(?:tte)? {}(?:-ci)?",
        ago="il y a {n} {}",
        numbers="une? deux trois quatre cinq six sept huit neuf dix",
        weekdays="lundi mardi mercredi jeudi vendredi samedi dimanche",
        months="janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
        asks=r"^\W*(?:pourquoi|comment|quand|où|qui|que|quel\w*|combien)|est-ce",
        past=r"avant|déjà|était|avait|avons|ai|a-t-on|dernière fois|rappell\w+",
    ),
    "portuguese": _Phrases(
        days="anteontem ontem hoje",
        units="dias? semanas? m[eê]s(?:es)? anos?",
        last="{} passad[oa]",
        this="n?es[st][ae] {}",
        ago="(?:há|faz) {n} {}",
        numbers="uma? d(?:ois|uas) três quatro cinco seis sete oito nove dez",
        weekdays=" ".join(f"{day}-feira" for day in ("segunda", "terça", "quarta", "quinta", "sexta"))
        + " sábado domingo",
        months="janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
        asks=r"^\W*(?:por ?que|o que|quem|qua(?:l|is|ndo|nt[oa]s?)|onde|como)",
        past=r"antes|foi|era|fiz|fizemos|lembr\w+|última vez|\w{3,}(?:ou|aram)",
    ),
}
_NUMBERED_DATE = (
    r"(?:(20\d\d) ?[年년] ?)?(?<![\d统同每这唯])(1[0-2]|0?[1-9]|十[一二]?|[一二三四五六七八九]) ?[月월](?!度)份?"
    r"(?: ?(\d\d?) ?[日号號일])?"
)
_NUMERAL_AGO = (
    "(?:[二三四五六七八九]?十[一二三四五六七八九]?|[一二两三四五六七八九])(?=[个個]?(?:[天日周週年月]|星期)[之以]?前)"
)
_NUMERALS = "一 二 三 四 五 六 七 八 九 十 十一 十二".split()


def with_english_times(text: str, language: str | None) -> str:
    """The text with each time that it names in English, and its other words as they were."""
    if (phrases := _BY_LANGUAGE.get(language or "")) is None:
        return text

    text = unicodedata.normalize("NFKC", text)
    if phrases is _CHINESE:
        text = re.sub(_NUMERAL_AGO, _in_digits, re.sub("上上个?(周|月)", r"2\1前", text))

    def replace(pattern: str, english: str) -> None:
        nonlocal text
        text = re.sub(_whole(pattern, phrases), f" {english} ", text)

    for english, pattern in zip(("2 days ago", "yesterday", "today"), phrases.days.split(), strict=True):
        replace(pattern, english)
    for english, pattern in zip(_WEEKDAYS, phrases.weekdays.split(), strict=True):
        replace(pattern, f"on {english}")
    for english, pattern in zip(_UNITS, phrases.units.split(), strict=True):
        if re.search(unit := f"(?i:{pattern})", text):
            replace(phrases.ago.format(unit, n=r"(?<!\d)(\d{1,3})"), rf"\1 {english}s ago")
            for number, word in reversed(list(enumerate(phrases.numbers.split(), 1))):
                replace(phrases.ago.format(unit, n=f"(?:{word})"), f"{number} {english}s ago")
            replace(phrases.last.format(unit), f"last {english}")
            replace(phrases.this.format(unit), f"this {english}")
    for english, pattern in zip(_MONTHS, phrases.months.split(), strict=False):
        replace(rf"(?:(\d\d?)(?:\.|er)? (?:de )?)?(?:{pattern})(?:(?: de)? (20\d\d))?", rf"in \1 {english} \2")
    if not phrases.months:
        text = re.sub(r"(20\d\d) ?[年년]", r" \1 ", re.sub(_NUMBERED_DATE, _numbered_date, text))
    return " ".join(text.split())


def asks(text: str, language: str | None) -> bool:
    """Whether a text is a question by its words, as one often is with no question mark."""
    phrases = _BY_LANGUAGE.get(language or "")
    return bool(phrases and re.search(_whole(phrases.asks, phrases), text))


def is_about_the_past(text: str, language: str | None) -> bool:
    phrases = _BY_LANGUAGE.get(language or "")
    return bool(phrases and re.search(_whole(phrases.past, phrases), text))


def _whole(pattern: str, phrases: _Phrases) -> str:
    """Where months have names, words are also parted by spaces."""
    return rf"(?i)(?<!\w)(?:{pattern})(?!\w)" if phrases.months else pattern


def _in_digits(found: re.Match[str]) -> str:
    tens, has_ten, ones = found[0].replace("两", "二").rpartition("十")
    return str(10 * (_NUMERALS.index(tens or "一") + 1) * bool(has_ten) + (_NUMERALS.index(ones) + 1 if ones else 0))


def _numbered_date(found: re.Match[str]) -> str:
    year, month, day = found.groups("")
    return f" in {day} {_MONTHS[int(month) - 1 if month.isascii() else _NUMERALS.index(month)]} {year} "
