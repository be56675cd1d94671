"""Work folders: select, pack, encrypt, restore; retention rules."""
