"""The logging policy: stated, recorded or estimated; and what each row could have been given."""
