"""Static sites on Cloudflare Pages, at unlisted addresses."""
