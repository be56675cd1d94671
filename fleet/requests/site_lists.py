"""The operator's lists of sites that an AI lead or trust may, and may never, approve."""

import re

from core.policy.sites import deciding_entry
from fleet.names import Line, SiteEntry
from fleet.settings import SettingsTable

VETTED = """
    docs.python.org developer.mozilla.org nodejs.org www.typescriptlang.org react.dev go.dev
    doc.rust-lang.org www.postgresql.org www.sqlite.org git-scm.com www.rfc-editor.org www.w3.org
"""
DENIED_NAMES = """
    dropbox.com box.com mega.nz mega.io wetransfer.com transfer.sh file.io gofile.io mediafire.com
    0x0.st catbox.moe google.com googleapis.com googleusercontent.com live.com office.com
    sharepoint.com icloud.com amazonaws.com windows.net r2.dev github.com githubusercontent.com
    gitlab.com bitbucket.org codeberg.org hastebin.com rentry.co privatebin.net termbin.com
    outlook.com proton.me yahoo.com abv.bg slack.com discord.com discordapp.com telegram.org t.me
    whatsapp.com signal.org x.com twitter.com facebook.com reddit.com trycloudflare.com workers.dev
    pages.dev vercel.app netlify.app herokuapp.com loca.lt serveo.net localhost.run ts.net nip.io
    sslip.io pipedream.net zapier.com quad9.net one.one dns.google openai.com anthropic.com
    claude.ai openrouter.ai huggingface.co mistral.ai groq.com together.ai deepseek.com x.ai
    cohere.com perplexity.ai replicate.com fal.ai fal.run
"""
DENIED_WORDS = """
    upload share transfer drive paste mail smtp chat messenger webhook requestbin tunnel ngrok proxy
    vpn dns doh resolver gpt llm
"""


class SiteLists(SettingsTable):
    TABLE = "requests"

    vetted_sites: list[SiteEntry] = VETTED.split()
    denied_sites: list[SiteEntry] = DENIED_NAMES.split()  # each with everything below it
    denied_words: list[Line] = DENIED_WORDS.split()

    def is_vetted(self, name: str) -> bool:
        return deciding_entry(name, self.vetted_sites) is not None

    def is_denied(self, name: str) -> bool:
        below = [f"*.{denied}" for denied in self.denied_sites]
        letters = re.sub("[-_]", "", name)
        return deciding_entry(name, {*self.denied_sites, *below}) is not None or any(
            word.lower() in letters for word in self.denied_words
        )
