"""Lists the examples that end each command's help.

A command with actions shows those of them all.
"""

EXAMPLES = (
    "qey run --transport udp --state my-key",
    "qey manager",
    "qey setup",
    "qey protect tpm",
    "qey spare",
    "qey doctor",
    "qey backup",
    "qey restore --dry-run",
    "qey restore key.backup",
    "qey recovery new recovery.qey",
    "qey recovery file recovery.qey",
    "qey card setup /media/you/QEY",
    "qey card upgrade /media/you/QEY qey-upgrade.zip",
    "qey demo",
    "qey info --json",
    "qey pin set",
    "qey pin change",
    "qey pin reset",
    "qey unlock",
    "qey lock",
    "qey passkeys list",
    "qey passkeys delete 02d41f07a9b3",
    "qey passkeys rename 02d41f07a9b3 --name archive",
    "qey config always-uv off",
    "qey config min-pin-length 8",
    "qey config long-touch",
    "qey reset",
    "qey ssh new work -o work.pub",
    "qey ssh new commits --touch-lasts 60 -o commits.pub",
    "qey ssh list work -o work.pub",
    "qey ssh agent --socket ~/.ssh/qey.sock",
    "qey ssh autostart on",
    "qey age new files -o files.txt",
    "qey age list files --recipient -o recipient.txt",
    "qey otp add Example:ada",
    "qey otp import aegis-export.json",
    "qey otp export --qr example",
    "qey otp list",
    "qey otp code example",
    "qey otp rename example Example:work",
    "qey otp delete example",
    "qey challenge new",
    "qey challenge import --slot 1",
    "qey challenge delete --slot 1",
    "qey openpgp list",
    "qey openpgp touch-lasts 60 --key decrypt",
    "qey smartcard on",
    "qey smartcard off",
    "qey smartcard driver",
    "qey rp --port 8000",
    "qey test-key --state my-key",
    "qey vectors",
    "qey bench device --count 20 --json pi.json",
    "qey bench paper --csv paper.csv",
    "qey bench schemes --count 100",
    "qey bench tls",
    "qey bench fast-verify --count 20",
    "qey bench compare before.json after.json --chart both.png",
    "qey completion bash",
)


def help_for(command: str) -> str:
    if command == "qey":
        return "\nFor a command's options and an example, run: qey COMMAND --help\n"
    own = [f"  {line}\n" for line in EXAMPLES if f"{line} ".startswith(f"{command} ")]
    return f"\nexample{'s' * (len(own) > 1)}:\n{''.join(own)}" if own else ""
