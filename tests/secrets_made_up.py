"""Secrets and personal numbers for tests, made at run time so that no file holds one."""

import base64
import random
import string

from stdnum import iban as iban_rules
from stdnum import luhn
from stdnum.bg import egn as egn_rules

ALNUM = string.ascii_letters + string.digits


class MadeUp:
    def __init__(self, seed=0):
        self.random = random.Random(seed)

    def chars(self, count, alphabet=ALNUM):
        return "".join(self.random.choices(alphabet, k=count))

    def digits(self, count):
        return self.chars(count, string.digits)

    def aws(self):
        return "AKIA" + self.chars(16, string.ascii_uppercase + "234567")

    def github(self):
        return "ghp_" + self.chars(36)

    def private_key(self, label="RSA PRIVATE KEY", headers=""):
        material = base64.encodebytes(self.random.randbytes(400)).decode()
        return f"-----BEGIN {label}-----\n{headers}{material}-----END {label}-----\n"

    def egn(self, born="850412"):
        body = born + self.digits(3)
        return body + egn_rules.calc_check_digit(body)

    def card(self, prefix="4539", length=16):
        body = prefix + self.digits(length - len(prefix) - 1)
        return body + luhn.calc_check_digit(body)

    def iban(self, country="BG"):
        account = {"BG": "UNCR" + self.digits(14), "DE": self.digits(18), "ES": self.digits(20)}
        check = iban_rules.calc_check_digits(f"{country}00{account[country]}")
        return f"{country}{check}{account[country]}"
