"""How long an error says to wait, whether it gives a length of time or the time of a reset."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

LONGEST_WAIT_SECONDS = 366 * 86400
"""Anything longer was misread."""
_JUST_PASSED = timedelta(minutes=2)
"""A reset shown as "3pm" at ten seconds past is due now, not tomorrow."""

_UNITS = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_NUMBER = r"\d{1,10}(?:\.\d{1,12})?"
_UNIT = r"ms|millis(?:econds?)?|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?"
_PART = rf"({_NUMBER}) ?({_UNIT})(?![a-z])"
# "Retrying in 2s" is left out: that is a client's own back-off.
_LENGTH = (
    r"(?:(?:try again|retry|resets?|refresh(?:es)?|available(?: again)?|come back|renews?|replenished)"
    r" (?:in|after)|wait(?: for)?"
    rf"|(?:retry|reset)[ _-]?(?:delay|after))\W{{1,6}}(?:about |approximately )?((?:{_PART}(?:,? (?:and )?)?){{1,5}})"
)
_SECONDS_FIELD = (
    r"(?:resets?_after_seconds|retry[ _-]?after(?:_seconds)?|retry_delay \{ ?seconds)"
    rf"\W{{1,6}}({_NUMBER})(?![\d:/-]| ?[ap]m)"
)
_MILLISECONDS_FIELD = rf"retry[_-]?after[_-]?ms\W{{1,6}}({_NUMBER})"
_TIME_SPAN = r"(?:replenished|try again|resets?) in (?:(\d{1,3})\.)?(\d\d):(\d\d):(\d\d)"
_EPOCH = r"(?:\||resets?[ _]?at\W{1,6}|ratelimit-(?:unified-)?reset\W{1,6})(\d{10})(\d{3})?\b"

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_ZONE_HOURS = {"pst": -8, "pdt": -7, "mst": -7, "mdt": -6, "cdt": -5, "est": -5, "edt": -4, "cet": 1, "cest": 2}
_ZONE_HOURS |= {"bst": 1, "jst": 9, "kst": 9, "sgt": 8, "hkt": 8, "aest": 10, "aedt": 11, "utc": 0, "gmt": 0, "z": 0}
_RESET = rf"""
    (?:reset(?:s|_?time(?:stamp)?)?|try\ again|retry|regain\ access|until|available(?:\ again)?|renews?)
    (?:[ _-]?(?:at|on|after))?\W{{1,6}}
    (?:(?P<tomorrow>tomorrow)\ |today\ )?
    (?:(?P<weekday>{"|".join(_WEEKDAYS)})[a-z]{{0,6}},?\ )?
    (?:(?:(?P<iso>\d{{4}}[-/]\d\d[-/]\d\d)
        |(?:(?P<month>{_MONTH})\ (?P<day>\d\d?)(?:st|nd|rd|th)?|(?P<day_first>\d\d?)\ (?P<month_last>{_MONTH}))
         (?:,?\ (?P<year>\d{{4}}))?
       )(?!\d)(?:,?\ |T)?)?
    (?:(?:at\ )?(?P<hour>\d\d?)(?=:\d\d|\ ?[ap]\.?m\b)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?)?
       (?:\ ?(?P<half>[ap])\.?m\b\.?)?
       \ ?\(?(?:(?P<region>[a-z]+(?:/[\w+-]+){{1,2}})
              |(?:utc|gmt)?(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?\b
              |(?P<abbreviation>(?-i:[A-Z]{{1,3}}T|Z)|utc|gmt)\b)?)?
"""


def stated_wait(text: str, now: float) -> float | None:
    """Seconds from now, or None if the text states no wait that can be read."""
    text = re.sub(r"\s+", " ", text)
    for reader in (_read_epoch, _read_length, _read_reset):
        with suppress(ValueError, KeyError, OverflowError, OSError):
            seconds = reader(text, now)
            if seconds is not None and seconds <= LONGEST_WAIT_SECONDS:
                return round(max(seconds, 0), 3)
    return None


def _last_match(pattern: str, text: str) -> re.Match[str] | None:
    """After several tries, the last error is the one that holds."""
    matches = list(re.finditer(pattern, text, re.IGNORECASE))
    if not matches:
        return None
    return matches[-1]


def _read_epoch(text: str, now: float) -> float | None:
    """Read a reset that is given in seconds since 1970."""
    # A stated number of seconds does not depend on this machine's clock being right.
    found = _last_match(rf"resets_in_seconds\W{{1,6}}({_NUMBER})", text)
    if found:
        return float(found[1])
    found = _last_match(_EPOCH, text)
    if found:
        return int(found[1]) - now
    return None


def _read_length(text: str, now: float) -> float | None:
    """Read a length of time, such as "try again in 2m 30s"."""
    found = _last_match(_LENGTH, text)
    if found:
        parts = re.findall(_PART, found[1].lower())
        return sum(float(number) * _seconds_in(unit) for number, unit in parts)
    found = _last_match(_TIME_SPAN, text)
    if found:
        return sum(int(number or 0) * _UNITS[unit] for number, unit in zip(found.groups(), "dhms", strict=True))
    found = _last_match(_MILLISECONDS_FIELD, text)
    if found:
        return float(found[1]) / 1000
    found = _last_match(_SECONDS_FIELD, text)
    if found:
        return float(found[1])
    return None


def _seconds_in(unit: str) -> float:
    """The first letter tells the unit, except that milliseconds begin like minutes."""
    return _UNITS.get(unit[:3]) or _UNITS[unit[0]]


def _read_reset(text: str, now: float) -> float | None:
    """Read a date or a time of day, such as "resets at 3pm"."""
    matches = re.finditer(_RESET, text, re.IGNORECASE | re.VERBOSE)
    resets = [found for found in matches if found["hour"] or found["iso"] or found["month"] or found["month_last"]]
    if not resets:
        return None
    found = resets[-1]
    zone = _zone(found)
    today = datetime.fromtimestamp(now, zone).date()
    moments = [_moment(found, day, zone) for day in _days(found, today)]
    for moment in moments:
        if moment > now - _JUST_PASSED.total_seconds():
            return moment - now
    return moments[-1] - now


def _moment(found: re.Match[str], day: date, zone: tzinfo | None) -> float:
    """The stated time of day on that day, in seconds since 1970."""
    hour = int(found["hour"] or 0)
    if found["half"]:
        hour %= 12
        if found["half"].lower() == "p":
            hour += 12
    minute = int(found["minute"] or 0)
    second = int(found["second"] or 0)
    return datetime(day.year, day.month, day.day, hour, minute, second, tzinfo=zone).timestamp()


def _days(found: re.Match[str], today: date) -> list[date]:
    """The days that could be meant, earliest first."""
    if found["iso"]:
        return [date.fromisoformat(found["iso"].replace("/", "-"))]
    month_name = found["month"] or found["month_last"]
    if month_name:
        year = int(found["year"] or today.year)
        month = _MONTHS.index(month_name[:3].lower()) + 1
        named = date(year, month, int(found["day"] or found["day_first"]))
        if not found["year"] and named < today:
            named = named.replace(year=today.year + 1)
        return [named]
    days = [today + timedelta(days=ahead) for ahead in range(8)]
    if found["tomorrow"]:
        days.remove(today)
    if found["weekday"]:
        return [day for day in days if _WEEKDAYS[day.weekday()] == found["weekday"].lower()]
    return days


def _zone(found: re.Match[str]) -> tzinfo | None:
    """None is this machine's zone, which is the one that a CLI on it prints in."""
    if found["region"]:
        return ZoneInfo(found["region"])
    if found["sign"]:
        offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
        if found["sign"] == "-":
            offset = -offset
        return timezone(offset)
    if found["abbreviation"]:
        return timezone(timedelta(hours=_ZONE_HOURS[found["abbreviation"].lower()]))
    if found["iso"]:
        after_the_date = found.string[found.end("iso") : found.end()]
        if after_the_date.startswith("T"):
            return UTC
    return None
