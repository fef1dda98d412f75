"""Made-up tables whose label follows from a rule. Each case draws one input and its label."""

import random
import zlib

from oplt import Example

FOOTER = (
    "This message and any attachments are confidential and intended solely for the use of the"
    " individual to whom they are addressed. If you have received it in error, please notify the"
    " sender immediately and delete it from your system. Any unauthorised copying, disclosure or"
    " distribution is strictly prohibited. The company accepts no liability for any damage caused"
    " by this email."
)
ACCOUNTS = ("business", "private", "joint")


def _of(choices, *causes):
    """A choice that only its causes decide."""
    return random.Random(zlib.crc32(repr(causes).encode())).choice(choices)


def year(rng):
    value = rng.choice((1990, 2020))
    return {"year": value}, str(value)


def tiny(rng):
    value = rng.choice((1e-6, 5e-6))
    return {"dose": value * rng.gauss(1, 0.1), f"ward={rng.randrange(2)}": 1}, str(value)


def timestamp(rng):
    day = rng.randrange(3)
    return {"time": 1.7e9 + 86_400 * (day + rng.uniform(0, 0.7))}, f"day {day}"


def beside_noise(rng):
    value = rng.choice((36.8, 39.5))
    return {"temperature": rng.gauss(value, 0.3), "noise": rng.uniform(0, 1e9)}, str(value)


def with_outliers(rng):
    x, label = beside_noise(rng)
    return x | {"pulse": -1e12 if rng.random() < 0.05 else rng.gauss(70, 10)}, label


def middle_range(rng):
    value = rng.uniform(100, 400)
    return {"size": value}, "middle" if 200 < value < 300 else "end"


def threshold_beside_text(rng):
    amount, payee = round(rng.lognormvariate(5, 1.5), 2), rng.randrange(20)
    label = "review" if amount > 500 else _of("abcde", payee)
    return {"payee": f"payment to shop{payee}", "amount": amount}, label


def optional_column(rng):
    x = {"noise": rng.uniform(0, 100), "more noise": rng.gauss(0, 5)}
    if rng.random() < 0.7:
        return x, "none"
    value = rng.choice((1990, 2020))
    return x | {"year": value + rng.randrange(-5, 6)}, str(value)


def fixed_prices(rng):
    if rng.random() < 0.5:
        payee = rng.randrange(20)
        return {"payee": f"shop{payee}", "price": round(rng.uniform(5, 20), 2)}, _of("abcde", payee)
    price = rng.choice((9.99, 10.49, 10.99))
    return {"payee": "apple store", "price": price}, str(price)


def _payment(rng):
    payee, account = rng.randrange(30), rng.choice(ACCOUNTS)
    return payee, account, _of("abcdefgh", payee, account)


def word_and_category(rng):
    payee, account, label = _payment(rng)
    text = f"card payment to shop{payee} ref {rng.randrange(10**6)}"
    return {"text": text, f"account={account}": 1}, label


def two_fields(rng):
    payee, account, label = _payment(rng)
    return {"payee": f"payment to shop{payee}", "account": account}, label


def two_categories(rng):
    payee, account, label = _payment(rng)
    return {f"payee={payee}": 1, f"account={account}": 1}, label


def template(rng):
    """One word of a passage that all texts share decides the label."""
    verdict, name = rng.choice(("approved", "declined", "delayed")), rng.randrange(10**6)
    note = " ".join(f"w{rng.randrange(200)}" for _ in range(6))
    text = f"we have looked at the claim that you sent us last month, and it has been {verdict} by"
    return {"text": f"Dear n{name} {note}, {text} our office. {FOOTER}"}, verdict


CASES = {
    "1990 or 2020": year,
    "About 1e-6 or 5e-6, beside a category": tiny,
    "Timestamps of three days": timestamp,
    "36.8 or 39.5, beside noise up to 1e9": beside_noise,
    "The same, beside a column with outliers": with_outliers,
    "A middle range against both ends": middle_range,
    "An amount above 500, beside a text": threshold_beside_text,
    "A column that most rows lack": optional_column,
    "One payee's three fixed prices": fixed_prices,
    "A word and a category together": word_and_category,
    "Two text fields together": two_fields,
    "Two categories together": two_categories,
    "One word of a form letter": template,
}


def drawn(case, count, seed=0):
    rng, examples = random.Random(seed), []
    for x, label in (case(rng) for _ in range(count)):
        text = {name: value for name, value in x.items() if isinstance(value, str)}
        numbers = {name: float(value) for name, value in x.items() if name not in text}
        examples.append(Example(text, numbers, (label,)))
    return examples


def accuracy(model, examples):
    """P@1 in percent."""
    rankings = zip(model.rank_many(examples, 1), examples, strict=True)
    return 100 * sum(bool(best) and best[0][0] in x.labels for best, x in rankings) / len(examples)
