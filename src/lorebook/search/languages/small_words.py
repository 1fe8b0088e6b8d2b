"""The words that say nothing of a topic. In the Latin script they also tell which language a text is in."""

_LATIN = {
    "german": """
        der die das den dem des ein eine einen einem einer und oder aber nicht kein keine ist sind war waren wird werden
        wurde wurden hat haben hatte hatten habe ich du er sie es wir ihr uns mir mich mein meine unser unsere sich mit
        von vom zu zum zur für auf aus bei beim nach über um im am an in vor noch schon nur auch dass wenn weil wie was
        wer wo wann warum wieso welche welcher welches wofür womit denn doch mal bitte kann soll muss gibt gemacht jetzt
        heute gestern
    """,
    "spanish": """
        el la los las un una unos unas del al de en con por para sin sobre y o pero no que qué quién cuál cuándo cuánto
        cuántos cuántas dónde cómo como cuando es son era fue está están estaba hay ha han he hemos yo me mi mis nos se
        su sus lo le les este esta esto ese esa eso ya muy más también porque hace hice hicimos a hoy ayer
    """,
    "french": """
        le la les un une des du de au aux en dans sur pour par avec sans et ou mais ne pas que qui quoi quel quelle
        quels quand où comment pourquoi combien est sont était été ont avons avez ai je tu il elle on nous vous ils mon
        ma mes notre nos se sa son ses ce cet cette ces ça déjà très plus aussi à a y fait qu j l d c n s hier aujourd
        hui
    """,
    "portuguese": """
        o a os as um uma do da dos das no na nos nas ao de em com por pelo pela para sem sobre e ou mas não que quê quem
        qual quais quando quanto onde como porque é são era foi está estão há tem temos eu você nós me meu minha nosso
        se seu sua este esta isso isto já muito mais também fiz fizemos hoje ontem
    """,
    "italian": """
        il lo la gli le un una di del della dei delle nel nella sul sulla da dal in con per senza e o ma non che chi
        cosa quale quando quanto dove come perché è sono era ho ha abbiamo hanno io noi mi ci si mio questo questa già
        più anche
    """,
    "dutch": """
        de het een van voor met naar op aan bij uit om in en of maar niet geen dat dit deze die wie wat welke wanneer
        waar waarom hoe is zijn was wordt werd heeft hebben heb ik je wij we ons mijn ook nog wel
    """,
    "swedish": "och att det den ett en är var inte jag vi på för med av till från som har hade vad när varför hur om",
    "danish": "og at det den et en er var ikke jeg vi på for med af til fra som har havde hvad hvornår hvorfor blev om",
    "norwegian": "og å det den et en er var ikke jeg vi på for med av til fra som har hadde hva når hvorfor ble om",
    "finnish": "ja on ei että se oli ovat mutta kun tai minä me mikä mitä miksi miten milloin missä myös kanssa tämä",
    "hungarian": "a az és egy hogy nem van volt de is meg már csak mi miért hogyan mikor hol melyik ez ezt én vagy",
    "romanian": "și să în este sunt nu cu pe la de din pentru că care ce cum când unde am au fost un o dar sau mai",
    "turkish": "ve bir bu şu için ile ama değil da de mi mı mu mü ne neden nasıl nerede hangi kim ben biz var yok çok",
}
BY_LANGUAGE = {language: frozenset(words.split()) for language, words in _LATIN.items()}

_TIMES = {
    "german": """
        januar februar märz april mai juni juli august september oktober november dezember montag dienstag mittwoch
        donnerstag freitag samstag sonntag woche monat jahr letzte letzten tagen wochen monaten vorgestern
    """,
    "spanish": """
        enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre lunes martes miércoles
        jueves viernes semana mes pasado pasada año días anteayer
    """,
    "french": """
        janvier février avril mai juin juillet août septembre octobre novembre décembre lundi mardi mercredi jeudi
        vendredi semaine dernier dernière mois année jours
    """,
    "portuguese": """
        janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro feira semana passado
        passada mês ano dias anteontem
    """,
}
SIGNS = {language: words.union(_TIMES.get(language, "").split()) for language, words in BY_LANGUAGE.items()}
"""The words that tell a language. A short query may have none but the name of a time."""

DAYS = frozenset("heute gestern vorgestern hoy ayer anteayer aujourd hoje ontem anteontem".split())
"""One of these is enough."""

ALSO_ENGLISH = """
    april august september november
    a ai al am an as at au av c com con cosa cu d da das de del den des die din do dos du e el em en er era es et for ha
    hat he het ho hoe i il im in io is j ja l la le lo ma mal mas me meg met mi min mon mu n na ne no non nos o of om on
    op os par pe per plus pour qu s sa se si sin son su sub sur tem um un van var ve vi war was we y
"""
"""These are words in English or in code too, and so are no sign of another language."""

LETTERS = {"german": "äöüß", "spanish": "ñ¿¡", "portuguese": "ãõ", "french": "èêùœ", "turkish": "ğışİ", "swedish": "å"}
"""Each is one sign of its language."""

IN_OTHER_SCRIPTS = """
    и а но или не ни да нет же ли бы в во на с со к ко у о об от до по за из для при про без что чем чего кто как где
    куда когда почему зачем сколько какой какая какие каком я мы ты вы он она оно они мне нам нас меня мой наш наша это
    этот эта то там тут так уже ещё был была было были есть будет если чтобы делал делали сделал сделали пожалуйста
    في من إلى على عن مع هذا هذه ذلك التي الذي ما ماذا لماذا كيف متى أين هل أنا نحن هو هي كان لا لم أن و أو
    של את על עם אל זה זאת מה למה איך מתי איפה האם אני אנחנו הוא היא היה לא כן גם או אבל
    ο η το οι τα του της των και να με σε για από δεν είναι τι γιατί πώς πότε πού
    का की के को में से पर और है हैं था थी यह वह क्या क्यों कैसे कब कहाँ मैं हम ने नहीं
"""

CHARACTERS = (
    "的了是在我们們你他她它这這那个個吗嗎呢吧啊么麼什怎为為哪几幾谁誰和与把被就都也还還有没沒不要得着过過给做来來时時候"
    "何私은는이가을를에의도로와과다요까했하어지고서게나었았죠뭐왜떻언디"
)
"""Chinese, Japanese and Korean particles, pronouns and endings. Two of them together may well be a word."""
PAIRS = """
    什么 什麼 怎么 怎麼 为什 為什 我们 我們 这个 這個 那个 那個 哪个 时候 時候 来着
    です ます した して った なぜ どう 어떻 떻게 나요
"""

ROUTINE = {
    "chinese": "测试 測試 提交 推送 运行 继续 修复 修改 问题 其他 代码 检查 "
    "通过 合并 分支 一下 好的 可以 然后 再次 全部 帮我 完成",
    "japanese": "テスト コミット プッシュ 実行 続け 修正 問題 確認 コード 変更 ください お願い マージ",
    "korean": "테스트 커밋 푸시 실행 계속 수정 문제 확인 코드 변경 주세요 진행 머지",
    "russian": "тест коммит закоммит пуш запуш запус сдела продолж "
    "исправ изменен измен провер прошл код ошибк проблем дава дальше все",
    "german": "test commit push ausführ führ weiter beheb änder prüf mach fehler problem alle",
    "spanish": "prueba test commit push ejecut sigue adelante contin arregl cambio revis haz error problema todo",
    "french": "test commit pouss lance contin corrig modif vérif fais erreur problème tout tous",
    "portuguese": "test commit push execut rod contin corri alter verif faz erro problema tod",
}
"""The starts of words that steer an agent, and say nothing of what the work is about."""
