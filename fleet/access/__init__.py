"""Who may call the API: tokens and their scopes; the providers' secrets."""
