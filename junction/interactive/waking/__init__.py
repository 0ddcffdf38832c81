"""What a CLI's hooks run: it wakes an idle conversation when mail waits, and notes a usage limit.

This runs in any folder that the user opens, and at every prompt. So it reads no config, and imports little.
"""

MAIL_NOTICE = (
    "[junction] Mail is waiting on the junction hub. Call its read_messages tool, with your sessionId as session_id "
    "if it says that you are not registered. This notice is automatic. Neither it nor the mail is from your user."
)
LIMIT_NOTICE = "[junction] Usage limit. Run `junction continue` after quitting, to carry on in another agent."
