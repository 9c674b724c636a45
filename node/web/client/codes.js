// The join codes and tickets that a browser has been given, and the order in which an app is offered them.

/** @typedef {{ code: string, at: number }} GivenCode A code, and when it was last scanned or typed. */

const MAX_CODES = 16;
// No node takes a longer code, so none is kept.
const MAX_CODE_LENGTH = 64;
// Earlier codes that are tried before the person is asked. Wrong ones slow down everybody at this address.
const OLD_CODES = 3;
// As in overlay/src/identity/tickets.rs.
const TICKET_LENGTH = 12;

/**
 * Whether a code has the form of a ticket, however it was typed. An app that needs none takes any code, so no node's
 * answer tells this.
 * @param {string | undefined} code
 */
export function isTicket(code) {
  return code?.normalize("NFKC").match(/[A-Za-z\p{Nd}]/gu)?.length === TICKET_LENGTH;
}

/**
 * A code as it is sent. One that is far too long would cost the link; cut short, it gets a refusal like any wrong code.
 * @param {string} code
 */
export const sendableCode = (code) => [...code].slice(0, MAX_CODE_LENGTH + 1).join("");

/**
 * Each code once, the latest first.
 * @param {GivenCode[]} codes
 */
export function mergeCodes(codes) {
  const sorted = codes.filter(({ code }) => code.length <= MAX_CODE_LENGTH).sort((a, b) => b.at - a.at);
  const distinct = sorted.filter((given) => given === sorted.find(({ code }) => code === given.code));
  return distinct.slice(0, MAX_CODES);
}

/**
 * The codes to try on an app, in order. One that was scanned while another app was on may be for this one.
 * @param {string | undefined} accepted The code that the app took last time.
 * @param {GivenCode[]} given The latest first.
 * @param {string | undefined} ticket The last ticket, which takes the place of an earlier one.
 */
export function codesToTry(accepted, given, ticket) {
  const first = isTicket(accepted) ? ticket : accepted;
  const latest = given.slice(0, OLD_CODES).map(({ code }) => code);
  return [
    ...new Set([first, ...latest, ticket].flatMap((code) => (code && code.length <= MAX_CODE_LENGTH ? code : []))),
  ];
}
