"""Lists the words for numbers, units and months in the European languages that are judged.

Each word is a regular expression, so that one entry covers its endings.
"""

from typing import NamedTuple


class Words(NamedTuple):
    """Holds one language's words, with a space between entries, and "_" for a space within one.

    `numbers` has the words for 1 to 19, for the tens up to 90, for 100 and for 1,000. `units` has
    the words for `UNITS`, where "/" ends an alternative of several words. `joins` stands inside a
    number, and `to` between the ends of a range.
    """

    numbers: str
    units: str
    months: str
    joins: str
    to: str


NUMBERS = (*range(1, 20), *range(20, 101, 10), 1000)
UNITS = (
    *("business days", "days", "weeks", "months", "years", "hours", "minutes", "seconds"),
    *("percent", "euros", "dollars"),
)
LANGUAGES = {
    "de": Words(
        """ein(?:e[mnrs]?)? zwei(?:er)? drei(?:er)? vier fünf sechs sieben acht neun zehn elf zwölf
        dreizehn vierzehn fünfzehn sechzehn siebzehn achtzehn neunzehn zwanzig drei(?:ß|ss)ig
        vierzig fünfzig sechzig siebzig achtzig neunzig hundert tausend""",
        """(?:werk|arbeits|bankarbeits)tag(?:e[ns]?|s)?
        (?:kalender)?tag(?:e[ns]?)|(?-i:Tag)|tägig\\w*
        wochen?|wöchig\\w* monat(?:e[ns]?|s|ig\\w*)? jahr(?:e[ns]?)?|jährig\\w* stunden?|std
        minuten? sekunden? prozent euro dollar""",
        """januar|jänner februar märz april mai juni juli august september oktober november
        dezember""",
        "und",
        "bis",
    ),
    "nl": Words(
        """één|een twee drie vier vijf zes zeven acht negen tien elf twaalf dertien veertien
        vijftien zestien zeventien achttien negentien twintig dertig veertig vijftig zestig
        zeventig tachtig negentig honderd duizend""",
        """werkdag(?:en)? (?:kalender)?dag(?:en)? weken|week maand(?:en)? jaar|jaren uur|uren
        minuut|minuten seconden? procent euro dollar""",
        """januari februari maart april mei juni juli augustus september oktober november
        december""",
        "[eë]n",
        "tot|à",
    ),
    "fr": Words(
        """une? deux trois quatre cinq six sept huit neuf dix onze douze treize quatorze quinze
        seize dix-sept dix-huit dix-neuf vingt trente quarante cinquante soixante septante
        quatre-vingts? nonante cents? mille""",
        """jours?_ouvr(?:é|able)s? jours? semaines? mois ans|an|années? heures? minutes?
        secondes? pour_cent euros? dollars?""",
        "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
        "et",
        "à",
    ),
    "es": Words(
        """un[ao]?|ún dos|dós tres|trés cuatro cinco seis|séis siete ocho nueve diez once doce
        trece catorce quince dieciséis diecisiete dieciocho diecinueve veint[ei] treinta cuarenta
        cincuenta sesenta setenta ochenta noventa cien(?:t[oa]s?)? mil""",
        """días?_(?:hábil|laborable|laboral)(?:e?s)? días? semanas? mes(?:es)? años? horas? minutos?
        segundos? por_ciento euros? dólar(?:es)?""",
        """enero febrero marzo abril mayo junio julio agosto sep?tiembre octubre noviembre
        diciembre""",
        "y",
        "a",
    ),
    "pt": Words(
        """uma? dois|duas três quatro cinco seis sete oito nove dez onze doze treze
        (?:ca|qua)torze quinze dez[ea]sseis dez[ea]ssete dezoito dez[ea]nove vinte trinta quarenta
        cinquenta sessenta setenta oitenta noventa cem|cento mil""",
        """dias?_út(?:il|eis) dias? semanas? mês|meses anos? horas? minutos? segundos? por_cento
        euros? dólar(?:es)?""",
        "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
        "e",
        "a",
    ),
    "it": Words(
        """un[ao'’]? due tr[eé] quattro cinque sei sette otto nove dieci undici dodici tredici
        quattordici quindici sedici diciassette diciotto diciannove venti? trenta? quaranta?
        cinquanta? sessanta? settanta? ottanta? novanta? cento mille|mila""",
        """giorn[oi]_lavorativ[oi] giorn[oi] settiman[ae] mes[ei] ann[oi] or[ae] minut[oi]
        second[oi] per_cento euro dollar[oi]""",
        """gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre
        dicembre""",
        "e",
        "a",
    ),
    "pl": Words(
        """jed(?:en|n\\w+) dw(?:a|ie|óch|oma|u) trz(?:y|ech|ema) czter(?:y|ech|ema) pię(?:ć|ciu)
        sześ(?:ć|ciu) sied(?:em|miu) osiem|ośmiu dziewię(?:ć|ciu) dziesię(?:ć|ciu)
        jedena(?:ście|stu)
        dwanaście|dwunastu trzyna(?:ście|stu) czterna(?:ście|stu) piętna(?:ście|stu)
        szesna(?:ście|stu) siedemna(?:ście|stu) osiemna(?:ście|stu) dziewiętna(?:ście|stu)
        dwadzieścia|dwudziestu trzydzie(?:ści|stu) czterdzie(?:ści|stu) pięćdziesi(?:ąt|ęciu)
        sześćdziesi(?:ąt|ęciu) siedemdziesi(?:ąt|ęciu) osiemdziesi(?:ąt|ęciu)
        dziewięćdziesi(?:ąt|ęciu) st[ou] tysi[ąę]c\\w*""",
        """(?:dzień|dni\\w*)_robocz\\w+ dzień|dni(?:a|u|ach|ami|ow\\w+)? tydzień|tygodni\\w*
        miesiąc\\w*|miesięcy rok(?:u|iem)?|lat(?:a|ach)? godzin\\w*|godz minut\\w?
        sekund\\w? procent euro dolar\\w*""",
        """stycznia lutego marca kwietnia maja czerwca lipca sierpnia września października
        listopada grudnia""",
        "i",
        "do",
    ),
    "ru": Words(
        """один|одн\\w+ дв(?:а|е|ух|умя?) тр(?:и|[её]х|емя) четыр(?:е|[её]х|ьмя) пят[ьи] шест[ьи]
        сем[ьи] вос(?:емь|ьми) девят[ьи] десят[ьи] одиннадцат[ьи] двенадцат[ьи] тринадцат[ьи]
        четырнадцат[ьи] пятнадцат[ьи] шестнадцат[ьи] семнадцат[ьи] восемнадцат[ьи]
        девятнадцат[ьи] двадцат[ьи] тридцат[ьи] сорока? пятьдесят|пятидесяти шестьдесят|шестидесяти
        семьдесят|семидесяти восемьдесят|восьмидесяти девяност[оа] ст[оа] тысяч\\w*""",
        """рабоч\\w+_(?:день|дн\\w+)
        календарн\\w+_(?:день|дн\\w+)/день|дн(?:я|ей|ям|ях|евн\\w+)|сут(?:ок|ки)
        недел\\w+ месяц\\w* год[ау]?|лет час(?:а|ов|ам|ах)? минут\\w?|мин секунд\\w?
        процент\\w* евро доллар\\w*""",
        "января февраля марта апреля мая июня июля августа сентября октября ноября декабря",
        "и",
        "до",
    ),
}
# These units belong to one language. Each follows a number as the others do.
OWN_UNITS = {
    "de": {"franken": "francs"},
    "pt": {"reais": "brl"},
    "pl": {r"zł(?:ot\w+)?": "pln"},
    "ru": {r"руб(?:л\w+)?": "roubles", "кг": "kg", "км": "km", "см": "cm", "гб": "gb", "мб": "mb"},
    "fr": {"(?-i:Go)": "gb"},
}
