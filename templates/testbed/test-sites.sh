{% autoescape off %}#!/bin/sh
# Tests your accounts from this machine. It changes nothing here, and exits 0 if every test passes.
#   sh test-sites.sh [-i PRIVATE_KEY]{% if gatekeepers %} [ssh | globus]{% endif %}
key=
if [ "${1-}" = -i ]; then
    key=${2:?"-i takes your private key's file"}
    shift 2
fi
only=${1-}
case $only in
    '' | ssh{% if gatekeepers %} | globus{% endif %}) ;;
    *) sed -n 's/^#   /usage: /p' "$0" >&2; exit 2 ;;
esac
work=$(mktemp -d /tmp/gridchallenge.XXXXXX) || exit 1
trap 'rm -rf "$work"' EXIT
status=0

cat > "$work/known_hosts" <<'END OF FILE'
{{ known_hosts }}END OF FILE
cat > "$work/config" <<'END OF FILE'
{{ config }}
Host *
  ConnectTimeout 20
  PreferredAuthentications publickey
END OF FILE
echo "  UserKnownHostsFile $work/known_hosts" >> "$work/config"
[ -z "$key" ] || printf '  IdentityFile "%s"\n  IdentitiesOnly yes\n' "$key" >> "$work/config"

# check SITE TITLE EXPECTED COMMAND...: passes if the command succeeds and prints that line.
check() {
    site=$1 title=$2 expected=$3
    shift 3
    if "$@" > "$work/output" 2>&1 && grep -qxF -e "$expected" "$work/output"; then
        echo "ok      $site: $title"
    else
        echo "FAILED  $site: $title"
        tail -n 8 "$work/output" | sed 's/^/        /'
        status=1
        return 1
    fi
}

test_ssh() {
    check "$1" "log in" "$2" ssh -n -F "$work/config" "$1" id -un &&
        check "$1" "compile and run" 42 ssh -F "$work/config" "$1" sh <<'END OF FILE'
folder=$(mktemp -d "$HOME/.gridchallenge-test.XXXXXX") && cd "$folder" || exit 1
trap 'cd && rm -rf "$folder"' EXIT
printf '#include <stdio.h>\nint main(void) { puts("42"); return 0; }\n' > test.c
cc -o test test.c && ./test
END OF FILE
}

if [ "$only" != globus ]; then{% for login in logins %}
    test_ssh {{ login }}{% endfor %}
fi
{% if gatekeepers %}
# globus-job-run succeeds even if the job fails, so the job is judged by what it prints.
test_globus() {
    check "$1" "Globus authentication" "GRAM Authentication test successful" globusrun -a -r "$3" &&
        check "$1" "Globus job" "$2" globus-job-run "$3" /usr/bin/id -un
}

if [ "$only" = ssh ]; then
    :
elif ! command -v globusrun > /dev/null; then
    echo "FAILED  Globus's client tools are not installed here. To test ssh alone: sh $0 ssh"
    status=1
elif ! grid-proxy-info -exists > /dev/null 2>&1; then
    echo "FAILED  You have no valid Globus proxy. Run grid-proxy-init first."
    status=1
else{% for gatekeeper in gatekeepers %}
    test_globus {{ gatekeeper }}{% endfor %}
fi
{% endif %}
exit $status{% endautoescape %}
