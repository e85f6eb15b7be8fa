/** Where a stand-in's launcher keeps $NODE_EXTRA_CA_CERTS, for the program that the language host starts. */
export const HELD_BACK_ROOTS = "HIVEFORGE_LAB_EXTRA_CA_CERTS";
