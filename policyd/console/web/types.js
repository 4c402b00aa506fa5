// What the server answers, and what a page gives back. Times are RFC 3339 text.

/**
 * @typedef {object} View
 * @property {string} title
 * @property {import("./dom.js").Content} content
 */

/**
 * @template Item
 * @typedef {{items: Item[], next: number | null}} Paged
 */

/** @typedef {{org: string, name: string, role: string}} Viewer */

/**
 * @typedef {object} Overview
 * @property {number} release The latest, or 0.
 * @property {{release: number, devices: number}[]} releases Newest first.
 * @property {number} devices
 * @property {number} troubled
 * @property {{days: number, devices: number}[]} silent
 * @property {Day[]} days
 * @property {{action: string, sessions: number}[]} refused
 * @property {{kind: string, count: number}[]} alerts
 * @property {Expiry[]} expiring
 * @property {number} uncounted
 */

/** @typedef {{day: string, sessions: number, refusing: number, costs: Cost[]}} Day */
/** @typedef {{currency: string, cost: number}} Cost */
/** @typedef {{kind: string, name: string | null, expires: string}} Expiry */

/**
 * @typedef {object} Rule
 * @property {string} layer
 * @property {string} file
 * @property {number} line
 * @property {string | null} action
 * @property {string | null} host
 * @property {string | null} program
 * @property {string | null} tool
 * @property {string | null} model
 * @property {string | null} agent_kind
 * @property {string} decision
 * @property {string | null} reason
 */

/**
 * @typedef {object} Settings
 * @property {number} max_cost
 * @property {string} currency
 * @property {string[]} deny_read
 * @property {string[]} deny_write
 * @property {string[]} sinks
 * @property {string} ship
 * @property {string} seal
 * @property {number} max_offline_ms
 * @property {number} min_landlock_abi
 * @property {Limit[]} memory
 * @property {Limit[]} processes
 * @property {number} [max_depth]
 * @property {number} [max_width]
 */

/** @typedef {{absolute: number, percent: number}} Limit */

/**
 * @typedef {object} Ceiling
 * @property {number} release
 * @property {string} expires
 * @property {string[]} groups
 * @property {{name: string, sha256: string, text: string}[]} files
 * @property {Rule[]} rules
 * @property {Settings} [settings]
 * @property {string} [unreadable]
 */

/** @typedef {{decision: string, at_most: string, oddity: string | null, rules: Rule[]}} Decision */

/**
 * @typedef {object} Change
 * @property {string} ceiling
 * @property {string} setting
 * @property {string | null} subject
 * @property {string} before
 * @property {string} after
 */

/**
 * @typedef {object} Release
 * @property {number} release
 * @property {number} previous
 * @property {number} decided
 * @property {string} publisher
 * @property {string} published
 * @property {string} expires
 * @property {string[]} signers
 * @property {number} threshold
 * @property {{count: number, changes: Change[]}} [widens]
 * @property {{count: number, changes: Change[]}} [narrows]
 * @property {string} [unreadable]
 */

/**
 * @typedef {object} Device
 * @property {string} id
 * @property {string} hostname
 * @property {string | null} owner
 * @property {string[]} groups
 * @property {boolean} managed
 * @property {number | null} release
 * @property {string | null} agent
 * @property {string | null} problem
 * @property {string | null} doctor
 * @property {string | null} revoked
 * @property {string} enrolled
 * @property {string | null} last_seen
 */

/**
 * @typedef {object} Session
 * @property {string} id
 * @property {string} seal
 * @property {string} device
 * @property {string} hostname
 * @property {string | null} owner
 * @property {string} user
 * @property {string} project
 * @property {string} outcome
 * @property {string} started
 * @property {string} ended
 * @property {number | null} cost
 * @property {string | null} currency
 * @property {number} refused
 * @property {number} commits
 */

/**
 * @typedef {object} Account
 * @property {string} seal
 * @property {boolean} verified
 * @property {string | null} failure
 * @property {{name: string, text: string, passed: boolean}[]} checks
 * @property {string[]} warnings
 * @property {string[]} notes
 * @property {string | null} signed_with
 * @property {string} hostname
 * @property {Record<string, unknown>} predicate As the device wrote it: read it with loose.js.
 * @property {string[]} rivals The other seals that claim the session.
 */

/**
 * @typedef {object} Alert
 * @property {string} kind
 * @property {string} device
 * @property {string} hostname
 * @property {string | null} owner
 * @property {string | null} session
 * @property {string} time
 * @property {string} detail
 * @property {number} number
 * @property {string[]} seals
 */

/**
 * @typedef {{
 *   "console/viewer": Viewer,
 *   "console/overview": Overview,
 *   "console/ceiling": Ceiling,
 *   "console/decision": Decision,
 *   "console/history": Paged<Release>,
 *   "console/session": Account,
 *   "alerts": Paged<Alert>,
 *   "alerts/evidence": {envelopes: unknown[]},
 *   "attestation": {bundle: unknown},
 *   "devices": Paged<Device>,
 *   "sessions": Paged<Session>,
 *   "sessions/events": Paged<Record<string, unknown>> & {log: string | null},
 * }} Answers
 */

export {};
