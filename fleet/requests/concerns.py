"""What in a change keeps it for a person."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import translate

from core.link.git import Commit
from fleet.requests.rules import MAX_CHANGE_BYTES

# Each pattern matches a file's name, or a folder's, at any depth and in any letter case.
PIPELINES = """
    .github .gitlab .gitlab-ci* .circleci .travis.yml .buildkite .ci .drone.* .woodpecker* .forgejo
    .gitea .semaphore .teamcity .tekton .cirrus.* .azure-pipelines* azure-pipelines* jenkinsfile*
    appveyor.yml .appveyor.yml bitbucket-pipelines.yml cloudbuild.* buildspec.* codemagic.yaml
    bitrise.yml action.yml action.yaml
"""
DEPLOY_PREVIEWS = """
    netlify.toml vercel.json .vercel now.json render.yaml app.json fly.toml railway.* wrangler.*
    amplify.yml firebase.json .firebaserc procfile heroku.yml .readthedocs.* .platform*
    serverless.* dockerfile* *.dockerfile containerfile docker-compose* compose.yml compose.yaml
    .devcontainer*
"""
CODE_QUALITY = """
    .pre-commit-* .husky .githooks lefthook* .lefthook* .lintstagedrc* lint-staged.config.*
    codeowners .codecov.* codecov.y*ml .coveragerc .codeclimate.* .deepsource.toml .mergify*
    sonar-project.properties .sonarcloud.properties renovate.json* .renovaterc* dangerfile*
    .eslintrc* eslint.config.* .eslintignore .prettierrc* prettier.config.* .stylelintrc*
    stylelint.config.* biome.json* ruff.toml .ruff.toml .flake8 .pylintrc pylintrc mypy.ini
    .mypy.ini pyrightconfig.json .golangci.* .rubocop* clippy.toml phpstan.neon* .semgrep* .snyk
    commitlint.config.* .gitleaks*
"""
RUNNERS = """
    pytest.ini .pytest.ini pytest.toml conftest.py tox.ini noxfile.py jest.config.* jest.setup.*
    vitest.* karma.conf.* .mocharc* playwright.config.* cypress.config.* ava.config.* .nycrc*
    phpunit.xml* .rspec makefile gnumakefile *.mk justfile .justfile taskfile.* rakefile
    gulpfile.* gruntfile.* fastfile magefile.go dodo.py turbo.json nx.json lerna.json mise.toml
    .mise.toml
"""
PACKAGES_AND_BUILDS = """
    package.json package-lock.json npm-shrinkwrap.json .npmrc .yarnrc* .yarn yarn.lock .pnp.*
    pnpm-*.yaml .pnpmfile.* bunfig.toml bun.lock* deno.json* binding.gyp pyproject.toml setup.py
    setup.cfg requirements*.txt constraints*.txt pipfile* poetry.* uv.toml uv.lock pip.conf
    sitecustomize.py usercustomize.py *.pth gemfile* *.gemspec .bundle cargo.toml cargo.lock .cargo
    build.rs rust-toolchain* go.mod go.sum go.work pom.xml .mvn mvnw* *.gradle *.gradle.kts gradle
    gradlew* gradle.properties build.sbt composer.json composer.lock mix.exs cmakelists.txt *.cmake
    configure configure.ac meson.build *.bazel *.bzl .bazelrc *.csproj directory.build.*
    nuget.config package.swift podfile pubspec.yaml flake.nix .envrc .tool-versions webpack.config.*
    vite.config.* rollup.config.* babel.config.* .babelrc* next.config.* nuxt.config.*
    astro.config.* svelte.config.* postcss.config.* tsconfig*.json
"""
GIT = ".gitattributes .gitmodules .lfsconfig"


def _any_of(*groups: str) -> re.Pattern[str]:
    return re.compile("|".join(translate(name) for group in groups for name in group.split()))


_PIPELINE = _any_of(PIPELINES)
_CONFIGURATION = _any_of(
    PIPELINES, DEPLOY_PREVIEWS, CODE_QUALITY, RUNNERS, PACKAGES_AND_BUILDS, GIT
)


def is_pipeline(path: str) -> bool:
    return any(_PIPELINE.match(part) for part in path.lower().split("/"))


def is_configuration(path: str) -> bool:
    return any(_CONFIGURATION.match(part) for part in path.lower().split("/"))


def of_files(paths: Iterable[str], size_bytes: int, *, opaque: bool) -> list[str]:
    concerns = []
    if size_bytes > MAX_CHANGE_BYTES:
        concerns.append("the change is over 60,000 bytes")
    if opaque:
        concerns.append("it has a binary file or a submodule")
    if configuration := next(filter(is_configuration, paths), None):
        concerns.append(f"it changes CI or test configuration ({configuration})")
    return concerns


def touched_paths(commits: Sequence[Commit]) -> list[str]:
    return sorted({path for commit in commits for file in commit.files for path in file.paths})


def of_push(commits: Sequence[Commit], size_bytes: int, author: str) -> list[str]:
    opaque = any(file.content != "text" for commit in commits for file in commit.files)
    concerns = of_files(touched_paths(commits), size_bytes, opaque=opaque)
    if any(not commit.author.startswith(f"{author} <") for commit in commits):
        concerns.append(f"a commit is not authored as {author}")
    return concerns
