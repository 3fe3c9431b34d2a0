# Sourced by the scripts in this folder. Sets $root and $uv, and brings $root/.venv in line with the lock file.
root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)
uv=$(command -v uv || echo "$root/.uv/bin/uv")

set_up() {
  local python
  for python in python3 python3.14 python3.13 python3.12 python3.11 ""; do
    [ -n "$python" ] || { echo "afterplay needs Python 3.11 or newer on the PATH." >&2; exit 2; }
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
  done
  python=$("$python" -c 'import sys; print(sys.executable)')
  echo "Setting up the environment in $root/.venv (once)..."
  if [ ! -x "$uv" ]; then
    { "$python" -m venv "$root/.uv" && "$root/.uv/bin/python" -m pip install --quiet uv; } ||
      "$python" -m pip install --quiet --upgrade --target "$root/.uv" uv ||
      { echo "Could not install uv: this Python has neither venv nor pip. Install one of the three." >&2; exit 2; }
  fi
  VIRTUAL_ENV="" UV_PROJECT_ENVIRONMENT="$root/.venv" "$uv" sync --quiet --frozen --compile-bytecode \
    --project "$root" --python "$python" "$@"
}

# need [dev]: the run-time environment, or the one with the test and lint tools too.
need() {
  local stamp="$root/.venv/afterplay-stamp" wanted have
  wanted="$root $(cat "$root/uv.lock" "$root/pyproject.toml" | cksum)"
  have=$(cat "$stamp" 2>/dev/null || true)
  [ -x "$root/.venv/bin/python" ] && { [ "$have" = "$wanted ${1-}" ] || [ "$have" = "$wanted dev" ]; } && return
  if [ "${1-}" = dev ]; then set_up >&2; else set_up --no-dev --inexact >&2; fi
  echo "$wanted ${1-}" >"$stamp"
}
