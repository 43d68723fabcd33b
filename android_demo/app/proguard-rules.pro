# A demo's stack traces should be readable.
-dontobfuscate
