from fleet.settings import ServiceUrl, SettingsTable

APP_KEY = "GITHUB_APP_KEY"
WEBHOOK_SECRET = "GITHUB_WEBHOOK_SECRET"


class GitHubSettings(SettingsTable):
    TABLE = "github"

    app_id: int | None = None
    api_url: ServiceUrl = "https://api.github.com"
    git_url: ServiceUrl = "https://github.com"
