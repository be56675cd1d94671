from fleet.settings import SettingsTable

APP_KEY = "GITHUB_APP_KEY"
WEBHOOK_SECRET = "GITHUB_WEBHOOK_SECRET"


class GitHubSettings(SettingsTable):
    TABLE = "github"

    app_id: int | None = None
    api_url: str = "https://api.github.com"
    git_url: str = "https://github.com"
