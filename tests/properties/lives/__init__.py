"""Takes three keys and two computers through random lives, beside a plain model.

``model``    says what a key or a backup must hold, from what the owner has done
``things``   makes, edits, deletes and finds each kind of thing on a real key
``world``    has the keys, the computers and their files, and pulls the plug at any write
``using``    has the steps that change what one key holds
``keeping``  has the steps with PINs, cards, backups and spares
``claims``   checks what Qey says about the owner's safety
"""
