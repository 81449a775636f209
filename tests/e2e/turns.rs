//! Turns against a server that idles out, refuses and says goodbye.
